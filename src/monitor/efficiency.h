#pragma once

// Finds a run's bottleneck, and the record's other figures, from the time that each launch of one step took.

#include <optional>
#include <span>

#include "backend/program.h"
#include "results/record.h"

namespace cnnbench {

struct Ceilings {
  std::optional<double> flops;
  // What the device computes in the time that it takes to move one byte to or from memory. The default suits CPUs.
  double flops_per_byte = 8;
  std::optional<double> bandwidth;
};

bool is_compute_bound(const Launch& launch, const Ceilings& ceilings);

// The bottleneck is where most of the steps' `total` time went: waiting for input or for other replicas, launches that
// do much arithmetic for each byte of their operands, or launches that do little. `launch_seconds` is from one step of
// `program`.
Efficiency judge_efficiency(const Program& program, std::span<const double> launch_seconds, const StepRecord& total,
                            const Ceilings& ceilings);

std::vector<OpRecord> op_records(const Program& program, std::span<const double> launch_seconds);
// Adds up the transfers of such a step, in which no other work hides them.
double transfer_seconds(const Program& step, std::span<const double> launch_seconds);
// Tells when each bucket of gradients was complete, whether or not it was sent.
std::vector<BucketRecord> bucket_records(const Program& step, const StoreMap& store,
                                         std::span<const double> launch_seconds);

}  // namespace cnnbench
