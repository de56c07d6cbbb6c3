#include "monitor/advice.h"

#include <fmt/format.h>

#include "results/verdict.h"

namespace cnnbench {

std::string advise(const Config& config, const RunRecord& record, const StepRecord& total, bool has_bf16) {
  const std::string& bottleneck = record.efficiency.bottleneck;
  if (bottleneck == "input" && config.data) return input_advice(total);
  if (bottleneck == "communication") {
    if (const std::optional<Straggler> straggler = find_straggler(record.ranks))
      return fmt::format("Look at rank {}, which the others wait for.", straggler->rank);
    return "Try a larger --batch_size, which sends gradients less often, or a faster link. 'cnnbench allreduce' "
           "measures the link.";
  }
  if (config.kernels != KernelSet::kTuned) return "Try --kernels=tuned, which fuses ops and picks the fastest kernels.";
  // A batch of 1 is chosen to measure latency, which a larger batch would only raise.
  if (bottleneck != "compute" && config.network.batch > 1 && config.network.batch < 32)
    return "Try a larger --batch_size, which does more work for each pass over the weights.";
  if (has_bf16 && config.precision.dtype == DType::kF32)
    return "Try --precision=bf16, which this device computes faster and in half the memory.";
  if (record.efficiency.fraction_of_peak >= 0.7)
    return "This device is close to its limit. For more speed, use more devices.";
  return "Try --profile, which shows the layers that are far below the peak.";
}

}  // namespace cnnbench
