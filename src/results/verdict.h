#pragma once

// Interprets the step times of a run, and words the result for the log and the report.

#include <span>

#include "base/host.h"
#include "results/record.h"

namespace cnnbench {

// The result's `step` is the number of steps.
StepRecord sum_of(std::span<const StepRecord> steps);

// Returns one replica's total, with the shares of input and communication that all replicas have on average. So all
// lines of the log agree on those shares.
StepRecord with_mean_waits(StepRecord total, std::span<const RankRecord> ranks);

bool waited_for_storage(const StepRecord& total);
std::string input_advice(const StepRecord& total);

// "limited by compute, at 61% of the measured arithmetic peak"
std::string describe_verdict(const Efficiency& efficiency);
std::string describe_shares(const Efficiency& efficiency);
// Explains how operations are counted in a run with Winograd kernels.
std::string describe_counting(const Efficiency& efficiency);

// Lists what may have disturbed the measurement. `steps` is a sample of the steps, which took `seconds` in all. The
// core usage is this replica's, before and after those steps. The replica has `own_share` of its process's time.
std::vector<std::string> find_disturbances(std::span<const StepRecord> steps, double seconds, const CoreUsage& before,
                                           const CoreUsage& after, double own_share);

}  // namespace cnnbench
