#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace cnnbench {

// One replica, and where the time of its timed steps went.
struct RankRecord {
  std::string host;
  std::string device;
  std::string cores;
  int64_t steps = 0;
  double compute_seconds = 0;
  double input_seconds = 0;
  double communication_seconds = 0;
};

struct Straggler {
  int rank;
  double slowdown;  // Its own work in a step, over the median of the others'.
  bool is_in_input;
};

// The slowest rank, if it is clearly slower than the others.
std::optional<Straggler> find_straggler(std::span<const RankRecord> ranks);

}  // namespace cnnbench
