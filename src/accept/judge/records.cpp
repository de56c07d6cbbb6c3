#include "accept/judge/records.h"

#include "report/read/parsers.h"

namespace cnnbench {

void list_fields(auto&& io, MaybeConst<DeviceRecord> auto& device) {
  io.derived("schema", 1);
  io.derived("rank", device.rank);  // The reader takes the rank from the file's name.
  io("host", device.host);
  io.null_if_empty("device", device.device);
  io.null_if_empty("name", device.name);
  io("identity", device.identity);
  io("setup", device.setup);
  io("gpus_on_host", device.gpus_on_host);
  io.null_if_empty("stage", device.stage);
  io.null_if_empty("failure", device.failure);
  io("checks", device.checks);
  io("check_faults", device.check_faults);
  io("peak_flops", device.peak_flops);
  io("peak_bandwidth", device.peak_bandwidth);
  io.null_if_empty("workload", device.workload);
  io("batch", device.batch);
  io("image_size", device.image_size);
  io.derived("rate", device.rate());
  io.null_if_empty("recipe", device.recipe);
  io("soak", device.soak);
}

void list_fields(auto&& io, MaybeConst<LinkRecord> auto& record) {
  io("from", record.from);
  io("to", record.to);
  io("bytes_per_second", record.link.bytes_per_second);
  io("latency_seconds", record.link.latency_seconds);
  io("wrong_sums", record.wrong_sums);
  io("transport", record.transport);
}

std::optional<double> DeviceRecord::rate() const {
  if (!soak || soak->samples.empty() || (!stage.empty() && stage != kJointStage)) return std::nullopt;
  return merged(soak->samples).images_per_sec();
}

std::filesystem::path AcceptanceFolder::device_file(int rank) const {
  return path_ / fmt::format("devices/{}.json", rank);
}

void AcceptanceFolder::begin(const std::string& command, const std::vector<std::string>& hosts) const {
  write_file(path_ / kPlan,
             pretty_text({{"schema", 1}, {"started", time_in_utc()}, {"command", command}, {"hosts", hosts}}));
}

void AcceptanceFolder::write(const DeviceRecord& device) const {
  write_file(device_file(device.rank), pretty_text(JsonWriter::write(device)));
}

DeviceRecord AcceptanceFolder::read_device(int rank) const {
  DeviceRecord device{.rank = rank};
  read_json_file(device_file(rank), [&](const nlohmann::json& object) { JsonReader::read(object, device); });
  return device;
}

void AcceptanceFolder::write(std::span<const LinkRecord> links) const {
  const Json list = JsonWriter::write(std::vector(links.begin(), links.end()));
  write_file(path_ / kLinks, pretty_text({{"schema", 1}, {"links", list}}));
}

Acceptance AcceptanceFolder::read() const {
  if (!is_begun()) throw UserError("{} is not a folder of 'cnnbench accept'. It has no {}.", path_.string(), kPlan);
  Acceptance acceptance = read_json_file(path_ / kPlan, [](const nlohmann::json& object) {
    Acceptance begun{field<std::string>(object, "started"), field<std::string>(object, "command")};
    begun.launched_hosts = field<std::vector<std::string>>(object, "hosts");
    for (const std::string& host : begun.launched_hosts)
      begun.devices.push_back({.rank = static_cast<int>(begun.devices.size()), .host = host});
    if (begun.devices.empty()) throw UserError("it lists no hosts");
    return begun;
  });
  for (DeviceRecord& device : acceptance.devices) {
    device.failure = "never answered: it did not start, or it cannot see the folder of --out";
    try {
      if (std::filesystem::exists(device_file(device.rank))) device = read_device(device.rank);
    } catch (const UserError& error) {
      device.failure = error.what();
    }
  }

  if (std::filesystem::exists(path_ / kLinks)) {
    read_json_file(path_ / kLinks, [&](const nlohmann::json& object) {
      acceptance.links = field<std::vector<LinkRecord>>(object, "links");
      for (const LinkRecord& link : acceptance.links) {
        if (std::min(link.from, link.to) < 0 || std::max(link.from, link.to) >= std::ssize(acceptance.devices))
          throw UserError("it has a link from rank {} to rank {}, but {} lists fewer ranks", link.from, link.to, kPlan);
      }
    });
  }
  if (std::filesystem::exists(joint_run_file())) acceptance.joint_run = read_json_file(joint_run_file(), parse_record);
  return acceptance;
}

}  // namespace cnnbench
