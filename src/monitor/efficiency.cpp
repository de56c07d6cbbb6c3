#include "monitor/efficiency.h"

#include <algorithm>

#include "step/exchange.h"
#include "step/stored_names.h"

namespace cnnbench {

bool is_compute_bound(const Launch& launch, const Ceilings& ceilings) {
  return launch.flops >= ceilings.flops_per_byte * launch.moved_bytes();
}

Efficiency judge_efficiency(const Program& program, std::span<const double> launch_seconds, const StepRecord& total,
                            const Ceilings& ceilings) {
  double flops = 0;
  double winograd_flops = 0;
  double computing = 0;
  double moving = 0;
  for (size_t i = 0; i < program.launches.size(); ++i) {
    const Launch& launch = program.launches[i];
    if (launch.kernel.is_all_reduce) continue;
    flops += launch.flops;
    if (launch.kernel.uses_winograd) winograd_flops += launch.flops;
    (is_compute_bound(launch, ceilings) ? computing : moving) += launch_seconds[i];
  }
  const double input = total.input_wait_seconds / total.seconds;
  const double communication = total.communication_seconds / total.seconds;
  const double to_share = std::max(1 - input - communication, 0.0) / (computing + moving);

  Efficiency efficiency{.shares = {{"compute", computing * to_share},
                                   {"memory", moving * to_share},
                                   {"input", input},
                                   {"communication", communication}},
                        .peak_flops = ceilings.flops,
                        .peak_bandwidth = ceilings.bandwidth,
                        .winograd_share = winograd_flops / std::max(flops, 1.0)};
  efficiency.bottleneck =
      std::ranges::max_element(efficiency.shares, {}, [](const auto& share) { return share.second; })->first;
  if (ceilings.flops) efficiency.fraction_of_peak = flops * total.step / total.seconds / *ceilings.flops;
  return efficiency;
}

std::vector<OpRecord> op_records(const Program& program, std::span<const double> launch_seconds) {
  std::vector<OpRecord> ops;
  for (size_t i = program.prologue; i < program.launches.size(); ++i) {
    const Launch& launch = program.launches[i];
    ops.push_back(
        {launch.layer, launch.label, launch.kernel.name, launch_seconds[i], launch.flops, launch.operand_bytes()});
  }
  return ops;
}

double transfer_seconds(const Program& step, std::span<const double> launch_seconds) {
  double seconds = 0;
  for (size_t i = 0; i < step.launches.size(); ++i)
    seconds += step.launches[i].kernel.is_all_reduce ? launch_seconds[i] : 0;
  return seconds;
}

std::vector<BucketRecord> bucket_records(const Program& step, const StoreMap& store,
                                         std::span<const double> launch_seconds) {
  const auto& [type, offset] = store.at(kGradients);
  const int64_t size = size_of(type.dtype), sent_size = store.contains(kCompactGradients) ? 2 : size;
  std::vector<BucketRecord> records;
  for (const Bucket bucket : cut_into_buckets(type.elements())) {
    const auto is_in_bucket = [&](const Address& output) {
      return overlap(output, {Address::Space::kStore, offset + bucket.first * size, bucket.count * size});
    };
    double seconds = 0, ready = 0;
    for (size_t i = 0; i < step.launches.size(); ++i) {
      if (step.launches[i].stage == Stage::kExchange) continue;
      seconds += launch_seconds[i];
      if (std::ranges::any_of(step.launches[i].outputs, is_in_bucket)) ready = seconds;
    }
    records.push_back({bucket.count * sent_size, ready / seconds});
  }
  return records;
}

}  // namespace cnnbench
