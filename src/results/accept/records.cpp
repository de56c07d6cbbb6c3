#include "results/accept/records.h"

#include <fmt/chrono.h>

#include "results/read/parsers.h"

namespace cnnbench {

std::optional<double> DeviceRecord::rate() const {
  if (!soak || soak->samples.empty() || (!stage.empty() && stage != kJointStage)) return std::nullopt;
  return merged(soak->samples).images_per_sec();
}

std::filesystem::path AcceptanceFolder::device_file(int rank) const {
  return path_ / fmt::format("devices/{}.json", rank);
}

void AcceptanceFolder::begin(const std::string& command, const std::vector<std::string>& hosts) const {
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  write_file(
      path_ / kPlan,
      pretty_text({{"schema", 1}, {"started", fmt::format("{:%FT%TZ}", now)}, {"command", command}, {"hosts", hosts}}));
}

void AcceptanceFolder::write(const DeviceRecord& device) const {
  const Json object{{"schema", 1},
                    {"rank", device.rank},
                    {"host", device.host},
                    {"device", or_null(device.device)},
                    {"name", or_null(device.name)},
                    {"identity", device.identity},
                    {"setup", device.setup},
                    {"gpus_on_host", device.gpus_on_host},
                    {"stage", or_null(device.stage)},
                    {"failure", or_null(device.failure)},
                    {"checks", device.checks},
                    {"check_faults", device.check_faults},
                    {"peak_flops", or_null(device.peak_flops)},
                    {"peak_bandwidth", or_null(device.peak_bandwidth)},
                    {"workload", or_null(device.workload)},
                    {"batch", device.batch},
                    {"rate", or_null(device.rate())},
                    {"recipe", or_null(device.recipe)},
                    {"soak", soak_to_json(device.soak)}};
  write_file(device_file(device.rank), pretty_text(object));
}

DeviceRecord AcceptanceFolder::read_device(int rank) const {
  return read_json_file(device_file(rank), [rank](const nlohmann::json& object) {
    return DeviceRecord{.rank = rank,
                        .host = field<std::string>(object, "host"),
                        .device = field<std::string>(object, "device"),
                        .name = field<std::string>(object, "name"),
                        .identity = field<DeviceRecord::Facts>(object, "identity"),
                        .setup = field<DeviceRecord::Facts>(object, "setup"),
                        .gpus_on_host = field<int>(object, "gpus_on_host"),
                        .stage = field<std::string>(object, "stage"),
                        .failure = field<std::string>(object, "failure"),
                        .checks = field<int64_t>(object, "checks"),
                        .check_faults = field<std::vector<std::string>>(object, "check_faults"),
                        .peak_flops = optional_number(object, "peak_flops"),
                        .peak_bandwidth = optional_number(object, "peak_bandwidth"),
                        .workload = field<std::string>(object, "workload"),
                        .batch = field<int64_t>(object, "batch"),
                        .recipe = field<std::string>(object, "recipe"),
                        .soak = soak_from_json(field<nlohmann::json>(object, "soak"))};
  });
}

void AcceptanceFolder::write(std::span<const LinkRecord> links) const {
  Json list = Json::array();
  for (const auto& [from, to, link, wrong_sums, transport] : links) {
    list.push_back({{"from", from},
                    {"to", to},
                    {"bytes_per_second", link.bytes_per_second},
                    {"latency_seconds", link.latency_seconds},
                    {"wrong_sums", wrong_sums},
                    {"transport", transport}});
  }
  write_file(path_ / kLinks, pretty_text({{"schema", 1}, {"links", std::move(list)}}));
}

Acceptance AcceptanceFolder::read() const {
  if (!is_begun()) throw UserError("{} is no folder of 'cnnbench accept': it has no {}.", path_.string(), kPlan);
  Acceptance acceptance = read_json_file(path_ / kPlan, [](const nlohmann::json& object) {
    Acceptance begun{field<std::string>(object, "started"), field<std::string>(object, "command")};
    for (const std::string& host : field<std::vector<std::string>>(object, "hosts"))
      begun.devices.push_back({.rank = static_cast<int>(begun.devices.size()), .host = host});
    if (begun.devices.empty()) throw UserError("it lists no hosts");
    return begun;
  });
  for (DeviceRecord& device : acceptance.devices) {
    device.failure = "never answered: it did not start, or does not see the folder of --out";
    try {
      if (std::filesystem::exists(device_file(device.rank))) device = read_device(device.rank);
    } catch (const UserError& error) {
      device.failure = error.what();
    }
  }

  if (std::filesystem::exists(path_ / kLinks)) {
    read_json_file(path_ / kLinks, [&](const nlohmann::json& object) {
      for (const nlohmann::json& entry : field<nlohmann::json>(object, "links")) {
        const auto from = field<int>(entry, "from"), to = field<int>(entry, "to");
        if (std::min(from, to) < 0 || std::max(from, to) >= std::ssize(acceptance.devices))
          throw UserError("it has a link from rank {} to {}, beyond those of {}", from, to, kPlan);
        const Link link{field<double>(entry, "bytes_per_second"), field<double>(entry, "latency_seconds")};
        acceptance.links.push_back(
            {from, to, link, field<int64_t>(entry, "wrong_sums"), field<std::string>(entry, "transport")});
      }
    });
  }
  if (std::filesystem::exists(joint_run_file())) acceptance.joint_run = read_json_file(joint_run_file(), parse_record);
  return acceptance;
}

}  // namespace cnnbench
