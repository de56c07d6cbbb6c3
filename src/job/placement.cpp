#include "job/placement.h"

#include <algorithm>

namespace cnnbench {

ReplicaPlacement place_among(const std::vector<ProcessPlacement>& placements, int process, int replicas, int index) {
  const ProcessPlacement& mine = placements[process];
  const auto on_host = [&](auto end) {
    return std::ranges::count(placements.begin(), end, mine.host, &ProcessPlacement::host);
  };
  const auto sharing = [&](auto end) { return std::count(placements.begin(), end, mine); };
  ReplicaPlacement place{.index_on_host = static_cast<int>(on_host(placements.begin() + process) * replicas + index),
                         .on_host = static_cast<int>(on_host(placements.end()) * replicas),
                         .sharers = static_cast<int>(sharing(placements.end()) * replicas),
                         .has_other_hosts = on_host(placements.end()) < std::ssize(placements)};
  // All replicas get the same number of cores, because a step waits for the slowest. Each replica's cores start where
  // its part would start in an even partition of all the cores.
  const auto first = mine.cores.begin() + std::ssize(mine.cores) *
                                              (sharing(placements.begin() + process) * replicas + index) /
                                              place.sharers;
  place.cores.assign(first, first + std::ssize(mine.cores) / place.sharers);
  return place;
}

}  // namespace cnnbench
