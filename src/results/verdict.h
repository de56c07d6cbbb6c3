#pragma once

#include <span>

#include "base/host.h"
#include "results/record.h"

// What the times of a run's steps mean, in the words of the log and the report.
namespace cnnbench {

// Its `step` is their number.
StepRecord sum_of(std::span<const StepRecord> steps);
Latency latency_of(std::span<const StepRecord> steps);

bool waited_for_storage(const StepRecord& total);
std::string input_advice(const StepRecord& total);

// "limited by compute, at 61% of the measured arithmetic peak"
std::string describe_verdict(const Efficiency& efficiency);
std::string describe_shares(const Efficiency& efficiency);
// For a run with Winograd's kernels.
std::string describe_counting(const Efficiency& efficiency);

// What may have spoilt the measurement of `steps`, which are a sample of steps that took `seconds`. The cores are this
// replica's, before and after those, and it has `own_share` of its process's time.
std::vector<std::string> find_disturbances(std::span<const StepRecord> steps, double seconds, const CoreUsage& before,
                                           const CoreUsage& after, double own_share);

}  // namespace cnnbench
