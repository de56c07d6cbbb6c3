#include "train/efficiency.h"

#include <algorithm>

#include "train/exchange.h"

namespace cnnbench {

int64_t operand_bytes(const Launch& launch) {
  int64_t bytes = 0;
  for (const Address& input : launch.inputs) bytes += input.bytes;
  for (const Address& output : launch.outputs) bytes += output.bytes;
  return bytes;
}

bool is_compute_bound(const Launch& launch, const Ceilings& ceilings) {
  return launch.flops >= ceilings.flops_per_byte * operand_bytes(launch);
}

Efficiency judge_efficiency(const Program& program, std::span<const double> launch_seconds,
                            std::span<const StepRecord> steps, const Ceilings& ceilings) {
  double flops = 0;
  double computing = 0;
  double moving = 0;
  for (size_t i = 0; i < program.launches.size(); ++i) {
    if (program.launches[i].op_type == kAllReduce) continue;
    flops += program.launches[i].flops;
    (is_compute_bound(program.launches[i], ceilings) ? computing : moving) += launch_seconds[i];
  }
  double total = 0;
  double input = 0;
  double communication = 0;
  for (const StepRecord& step : steps) {
    total += step.seconds;
    input += step.input_wait_seconds;
    communication += step.communication_seconds;
  }

  Efficiency efficiency{.bottleneck = computing >= moving ? "compute" : "memory"};
  const double in_kernels = (total - input - communication) * std::max(computing, moving) / (computing + moving);
  if (std::max(input, communication) > in_kernels)
    efficiency.bottleneck = input > communication ? "input" : "communication";
  if (ceilings.flops) efficiency.fraction_of_peak = flops * steps.size() / total / *ceilings.flops;
  return efficiency;
}

}  // namespace cnnbench
