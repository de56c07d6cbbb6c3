#include "accept/judge/verdict.h"

#include <absl/strings/ascii.h>
#include <fmt/ranges.h>

#include "base/lists.h"
#include "comm/launcher.h"
#include "report/figures.h"

namespace cnnbench {
namespace {

// Slurm's name for a node may differ from the host's own, so the launcher's name is better, unless it is an address.
std::string node_name(const Acceptance& acceptance, int rank) {
  const std::string launched = rank < std::ssize(acceptance.launched_hosts) ? acceptance.launched_hosts[rank] : "";
  const bool is_name = !launched.empty() && absl::ascii_isalpha(launched[0]) && launched != "localhost";
  return is_name ? launched : acceptance.devices[rank].host;
}

DataTable device_table(const Acceptance& acceptance, const Judgement& judgement) {
  Table table{{">rank", "host", "device", "name", "workload", "status", ">images_per_sec", ">limit_images_per_sec",
               ">peak_flops", ">peak_bandwidth", ">image_size"}};
  for (const DeviceRecord& device : acceptance.devices) {
    const auto limit = judgement.least_rates.find(device.rank);
    table.rows.push_back({std::to_string(device.rank), device.host, device.device, device.name, device.workload,
                          word_for(status_of(device, judgement)), plain_number(device.rate()),
                          limit == judgement.least_rates.end() ? "" : plain_number(limit->second),
                          plain_number(device.peak_flops), plain_number(device.peak_bandwidth),
                          plain_number(device.image_size)});
  }
  return {"devices", std::move(table)};
}

DataTable link_table(const Acceptance& acceptance) {
  Table table{{">from", ">to", ">bytes_per_second", ">latency_seconds", ">wrong_sums", "transport"}};
  for (const auto& [from, to, link, wrong_sums, transport] : acceptance.links) {
    table.rows.push_back({std::to_string(from), std::to_string(to), plain_number(link.bytes_per_second),
                          plain_number(link.latency_seconds), std::to_string(wrong_sums), transport});
  }
  return {"links", std::move(table)};
}

std::vector<TestCase> cases_of(const Acceptance& acceptance, const Judgement& judgement) {
  constexpr int kWholeJob = -1;
  std::map<int, std::vector<std::string>> faults;
  for (const auto& [is_fault, what, ranks] : judgement.findings) {
    if (!is_fault) continue;
    for (const int rank : ranks.empty() ? std::vector{kWholeJob} : ranks) faults[rank].push_back(what);
  }
  std::vector<TestCase> cases;
  for (const DeviceRecord& device : acceptance.devices) {
    const Status status = status_of(device, judgement);
    const std::string text = status == Status::kFail
                                 ? fmt::to_string(fmt::join(faults[device.rank], "; "))
                                 : fmt::format("no fault, at {} images/s{}", figure_text(device.rate().value_or(0)),
                                               status == Status::kPass ? "" : ", but that speed could not be judged");
    cases.push_back({"devices", name_of(device), status, fmt::format("{}: {}", name_of(device), text)});
  }
  if (judgement.has_unjudged_links)
    cases.push_back({"job", "speed of the links", Status::kNotJudged, "There are no other links to compare with."});
  if (acceptance.joint_run) {
    cases.push_back({"job", "joint run", faults.contains(kWholeJob) ? Status::kFail : Status::kPass,
                     faults.contains(kWholeJob) ? fmt::to_string(fmt::join(faults[kWholeJob], "; ")) : "no fault"});
  }
  return cases;
}

}  // namespace

Status status_of(const DeviceRecord& device, const Judgement& judgement) {
  if (judgement.has_fault(device.rank)) return Status::kFail;
  return judgement.least_rates.contains(device.rank) ? Status::kPass : Status::kNotJudged;
}

std::string hosts_to_drain(const Acceptance& acceptance, const Judgement& judgement) {
  auto hosts = vector_of(judgement.suspects, [&](int rank) { return node_name(acceptance, rank); });
  std::erase(hosts, "");
  return compress_host_list(hosts);
}

Report verdict_for_programs(const Acceptance& acceptance, const Judgement& judgement) {
  std::vector<std::string> warnings;
  for (const auto& [is_fault, what, ranks] : judgement.findings) {
    if (!is_fault) warnings.push_back(ranks.empty() ? what : fmt::format("rank {}: {}", fmt::join(ranks, ", "), what));
  }
  const std::optional<RunRecord>& joint_run = acceptance.joint_run;
  return {.command = "accept",
          .tables = {device_table(acceptance, judgement), link_table(acceptance)},
          .cases = cases_of(acceptance, judgement),
          .is_judged = judgement.least_rates.size() == acceptance.devices.size(),
          .facts = {{"started", acceptance.started},
                    {"warnings", warnings},
                    {"drain", hosts_to_drain(acceptance, judgement)},
                    {"joint_images_per_sec", joint_run ? Setting(joint_run->images_per_sec) : Setting()}}};
}

}  // namespace cnnbench
