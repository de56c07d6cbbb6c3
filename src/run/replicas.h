#pragma once

// What the replicas of a job agree on and report about themselves. It also runs the processes that are not workers.

#include "comm/traffic.h"
#include "run/device.h"

namespace cnnbench {

// Returns the settings that replicas must agree on and that the flags alone do not determine.
SharedSettings resolved_settings(const Config& config, const Schedule& schedule);

// Both are collective calls. The first leaves the times at 0, and the second fills them in.
std::vector<RankRecord> gather_ranks(Team& team, const Device& device);
void gather_times(Team& team, const StepRecord& total, std::vector<RankRecord>& ranks);

void log_placement(std::span<const RankRecord> ranks);

// Returns `library` and the route that about `bytes` of its data took since `traffic` was made. Warns if InfiniBand was
// not used.
std::string describe_transport(const std::string& library, const Replica& replica, const Traffic& traffic,
                               int64_t bytes);

// Runs a parameter server or a controller.
void serve_or_follow(const JobOptions& job, bool keeps_serving, bool serves_until_finished = false);

}  // namespace cnnbench
