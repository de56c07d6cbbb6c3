#include "accept/judge/norms.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include <fmt/format.h>

#include "base/lists.h"
#include "base/tensor_type.h"

namespace cnnbench {
namespace {

// Empty if there is a tie.
std::string commonest(const std::map<std::string, int>& counts) {
  const auto count_in = [](const auto& entry) { return entry.second; };
  const auto most = std::ranges::max_element(counts, {}, count_in);
  return std::ranges::count(counts, most->second, count_in) == 1 ? most->first : "";
}

// Takes the higher of two middle values. Otherwise a slow half of the devices would go unnoticed.
template <class Value>
std::optional<double> median_among(std::span<const DeviceRecord* const> devices, Value value_of) {
  std::vector<double> values;
  for (const DeviceRecord* device : devices) {
    if (const std::optional<double> value = std::invoke(value_of, *device)) values.push_back(*value);
  }
  std::ranges::sort(values);
  return values.empty() ? std::nullopt : std::optional(values[values.size() / 2]);
}

DeviceNorm norm_of(std::span<const DeviceRecord* const> devices) {
  DeviceNorm norm{.count = static_cast<int>(devices.size()),
                  .rate = median_among(devices, &DeviceRecord::rate).value_or(0),
                  .peak_flops = median_among(devices, &DeviceRecord::peak_flops),
                  .peak_bandwidth = median_among(devices, &DeviceRecord::peak_bandwidth)};
  const auto distance = [&](const DeviceRecord& device) { return std::abs(device.rate().value_or(0) / norm.rate - 1); };
  norm.scatter = 1.4826 * median_among(devices, distance).value_or(0);

  std::map<std::string, std::map<std::string, int>> counts;
  for (const DeviceRecord* device : devices) {
    for (const auto& [key, value] : device->setup) ++counts[key][value];
  }
  for (auto& [key, values] : counts) {
    values["unset"] += std::ranges::count_if(devices, [&](const auto* device) { return !device->setup.contains(key); });
    norm.setup[key] = commonest(values);
  }
  return norm;
}

// Takes the faster of two middle links.
Link middle_link(std::vector<Link> links) {
  std::ranges::sort(links, {}, &Link::bytes_per_second);
  return links[links.size() / 2];
}

}  // namespace

std::string kind_of(const DeviceRecord& device) { return fmt::format("{} on {}", device.workload, device.name); }

// Healthy GPUs in one host may be wired differently, so such a link is compared only with the same link in other hosts.
std::string kind_of(const LinkRecord& link, const Acceptance& acceptance) {
  const DeviceRecord &from = acceptance.devices[link.from], &to = acceptance.devices[link.to];
  if (from.host != to.host) return kBetweenHosts;
  return from.is_gpu() ? fmt::format("from {} to {}", from.device, to.device) : "within a host";
}

Norms::Norms(const Acceptance& acceptance) {
  std::map<std::string, std::vector<const DeviceRecord*>> by_kind;
  std::map<std::string, std::map<std::string, int>> results;
  for (const DeviceRecord& device : acceptance.devices) {
    if (device.rate()) by_kind[kind_of(device)].push_back(&device);
    if (device.soak) ++results[device.recipe][device.soak->checksum];
  }
  for (const auto& [kind, members] : by_kind) devices[kind] = norm_of(members);
  for (const auto& [recipe, counts] : results) checksums[recipe] = commonest(counts);

  // Groups by rank first, because in a small cluster one bad host takes part in half of all links.
  std::map<std::string, std::map<int, std::vector<Link>>> ends;
  for (const LinkRecord& link : acceptance.links) {
    for (const int rank : {link.from, link.to}) ends[kind_of(link, acceptance)][rank].push_back(link.link);
  }
  for (const auto& [kind, by_rank] : ends)
    links[kind] = middle_link(vector_of(std::views::values(by_rank), middle_link));
}

std::optional<JointForecast> forecast_joint_run(const Acceptance& acceptance, const Norms& norms) {
  if (!acceptance.joint_run || norms.links.empty() || norms.devices.empty()) return std::nullopt;
  std::set<std::string> hosts;
  int devices = 0;
  LoneStep step{.buckets = acceptance.joint_run->buckets};
  for (const DeviceRecord& device : acceptance.devices) {
    if (!device.rate()) continue;
    ++devices;
    hosts.insert(device.host);
    step.batch = device.batch;
    step.compute_seconds = std::max(step.compute_seconds, device.batch / norms.devices.at(kind_of(device)).rate);
  }
  std::map<std::string, Link> local = norms.links;
  const auto between = local.extract(kBetweenHosts);
  const auto bandwidth_of = [](const auto& entry) { return entry.second.bytes_per_second; };
  const Link within = local.empty() ? Link() : std::ranges::min_element(local, {}, bandwidth_of)->second;
  if (between.empty()) return JointForecast{devices, step, {within}};
  // A host's devices were all sending at once, so the host has the sum of their bandwidths.
  const auto [bandwidth, latency] = between.mapped();
  const int each = local.empty() ? 1 : divide_up(devices, std::ssize(hosts));
  return JointForecast{devices, step, {{bandwidth * devices / hosts.size(), latency}, each, within}};
}

}  // namespace cnnbench
