#include "report/prediction.h"

#include <bit>

#include "base/tensor_type.h"
#include "base/text.h"
#include "report/figures.h"
#include "report/read/parsers.h"
#include "results/verdict.h"

namespace cnnbench {
namespace {

// At best, an all-reduce moves as many bytes as a ring, in as many hops as a tree.
double bytes_on_link(int64_t bytes, int members) { return 2.0 * bytes * (members - 1) / members; }
int hops_among(int members) { return 2 * std::bit_width(static_cast<unsigned>(members - 1)); }

// Doubles the devices up to a full host, and then doubles the hosts.
std::vector<int> job_sizes(const Links& links) {
  std::vector<int> sizes;
  for (int devices = 2; devices < links.devices_per_host; devices *= 2) sizes.push_back(devices);
  for (int devices = std::max(links.devices_per_host, 2); devices <= 1024; devices *= 2) sizes.push_back(devices);
  return sizes;
}

}  // namespace

void Link::learn_from_sum(int64_t bytes, double seconds, int members) {
  if (members < 2) return;
  if (latency_seconds == 0) latency_seconds = seconds / hops_among(members);
  bytes_per_second = bytes_on_link(bytes, members) / seconds;
}

double Link::seconds_to_sum(int64_t bytes, int members) const {
  return bytes_on_link(bytes, members) / bytes_per_second + hops_among(members) * latency_seconds;
}

double Links::seconds_to_sum(int64_t bytes, int devices) const {
  const int neighbours = std::min(devices, devices_per_host), hosts = divide_up(devices, devices_per_host);
  return (neighbours > 1 ? within_host.seconds_to_sum(bytes, neighbours) : 0) +
         (hosts > 1 ? between_hosts.seconds_to_sum(bytes, hosts) : 0);
}

std::string to_json(const Link& link) {
  return pretty_text(
      {{"schema", 1}, {"bytes_per_second", link.bytes_per_second}, {"latency_seconds", link.latency_seconds}});
}

Link read_link(const std::filesystem::path& path) {
  return read_json_file(path, [](const nlohmann::json& object) {
    const Link link{field<double>(object, "bytes_per_second"), field<double>(object, "latency_seconds")};
    if (link.bytes_per_second <= 0) throw UserError("it is not from 'cnnbench allreduce --result_file'");
    return link;
  });
}

std::string describe(const Link& link) {
  return fmt::format("{} Gbit/s and {} us", figure_text(8e-9 * link.bytes_per_second),
                     figure_text(1e6 * link.latency_seconds));
}

double LoneStep::predicted_rate(const Links& links, int devices) const {
  double ready = 0, arrived = 0;
  for (const BucketRecord& bucket : buckets) {
    ready = std::max(ready, bucket.ready_at * compute_seconds);
    arrived = std::max(arrived, ready) + links.seconds_to_sum(bucket.bytes, devices);
  }
  const double update = compute_seconds - ready;
  const double meetings = 2 * links.seconds_to_sum(0, devices);  // Before and after each step.
  return 1.0 * devices * batch / (input_seconds + arrived + update + meetings);
}

LoneStep lone_step_of(const RunRecord& run, int64_t devices) {
  const StepRecord total = sum_of(run.steps);
  return {run.global_batch / devices,
          (total.seconds - total.input_wait_seconds - total.communication_seconds) / total.step,
          total.input_wait_seconds / total.step, run.buckets};
}

Section prediction_section(const LoneStep& step, const Links& links) {
  const double alone = step.predicted_rate(links, 1);
  const bool has_hosts = links.devices_per_host > 1;
  int64_t bytes = 0;
  for (const BucketRecord& bucket : step.buckets) bytes += bucket.bytes;
  Table table{{">Devices", ">Predicted images/s", ">Predicted efficiency"}};
  if (has_hosts) table.titles.emplace_back(">Hosts");
  Plot::Series efficiencies{"prediction", Plot::Series::kMarkedLine};
  for (const int devices : job_sizes(links)) {
    const double rate = step.predicted_rate(links, devices), efficiency = rate / devices / alone;
    table.rows.push_back({std::to_string(devices), figure_text(rate), percent_text(efficiency)});
    if (has_hosts) table.rows.back().push_back(std::to_string(divide_up(devices, links.devices_per_host)));
    efficiencies.points.push_back({1.0 * devices, 100 * efficiency, percent_text(efficiency)});
  }
  std::string described = describe(links.between_hosts);
  if (has_hosts) {
    described += fmt::format(" between hosts. Each host has {} devices, with links of {} between them",
                             links.devices_per_host, describe(links.within_host));
  }
  const Plot::Series ideal{"ideal", Plot::Series::kGuide, {{2, 100}, {1024, 100}}};
  return {
      "Prediction",
      {Paragraph{fmt::format("A prediction, not a measurement: equal devices of {} images/s that sum {} in each "
                             "step, over links of {}.",
                             figure_text(alone), format_bytes(bytes), described)},
       Plot{"Predicted efficiency", {"Devices", 2}, {"Percent"}, {std::move(efficiencies), ideal}}, std::move(table)}};
}

DataTable prediction_table(const LoneStep& step, const Links& links) {
  Table table{{">devices", ">hosts", ">images_per_sec", ">efficiency"}};
  for (const int devices : job_sizes(links)) {
    const double rate = step.predicted_rate(links, devices);
    table.rows.push_back({std::to_string(devices), std::to_string(divide_up(devices, links.devices_per_host)),
                          plain_number(rate), plain_number(rate / devices / step.predicted_rate(links, 1))});
  }
  return {"predictions", std::move(table)};
}

}  // namespace cnnbench
