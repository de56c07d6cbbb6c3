#pragma once

// Records how each replica spent its time, and finds a straggler.

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include <nlohmann/json_fwd.hpp>

namespace cnnbench {

// Describes one replica, and how it spent the time of its timed steps.
struct RankRecord {
  std::string host;
  std::string device;
  std::string cores;
  int64_t steps = 0;
  double compute_seconds = 0;
  double input_seconds = 0;
  double communication_seconds = 0;
};

// These let Team::gather_values() carry a RankRecord.
void to_json(nlohmann::json& json, const RankRecord& rank);
void from_json(const nlohmann::json& json, RankRecord& rank);

// Returns the times of one step, as the mean over the ranks.
RankRecord mean_step_of(std::span<const RankRecord> ranks);

struct Straggler {
  int rank;
  double slowdown;  // Its busy time per step, divided by the median of the other ranks.
  bool is_in_input;
};

// The slowest rank, if it is clearly slower than the others.
std::optional<Straggler> find_straggler(std::span<const RankRecord> ranks);

}  // namespace cnnbench
