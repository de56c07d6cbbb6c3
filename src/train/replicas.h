#pragma once

#include "base/sensors.h"
#include "comm/traffic.h"
#include "train/config.h"

// A replica on its device, and what the replicas of a job report of themselves.
namespace cnnbench {

// Binds the calling thread to the replica's cores, starts its pool, sets config.threads, and opens its device.
std::unique_ptr<Backend> open_device(Config& config, const Replica& replica);

// Both are for a replica whose device is open.
std::unique_ptr<Sensors> open_sensors(const Config& config, const Replica& replica);
// "gpu:3"
std::string device_label(const Config& config, const Replica& replica);

// What the replicas must agree on, and the flags alone do not tell.
Terms resolved_terms(const Config& config, int64_t epoch_size);

// Both are calls of the team. The first leaves the times at 0, and the second adds this replica's.
std::vector<RankRecord> gather_ranks(const Config& config, const Replica& replica);
void gather_times(Team& team, const StepRecord& total, std::vector<RankRecord>& ranks);

void log_placement(std::span<const RankRecord> ranks);

// `library`, with the way that about `bytes` of it took since `traffic` was made. Warns if InfiniBand lay idle.
std::string describe_transport(const std::string& library, const Replica& replica, const Traffic& traffic,
                               int64_t bytes);

// For a process whose role is not to be a worker.
void serve_or_follow(const JobOptions& job, bool keeps_serving, bool serves_until_finished = false);

}  // namespace cnnbench
