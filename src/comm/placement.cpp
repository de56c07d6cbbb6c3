#include "comm/placement.h"

#include <algorithm>

namespace cnnbench {

Place place_among(const std::vector<Seat>& seats, int process, int replicas, int index) {
  const Seat& mine = seats[process];
  const auto on_host = [&](auto end) { return std::ranges::count(seats.begin(), end, mine.host, &Seat::host); };
  const auto sharing = [&](auto end) { return std::count(seats.begin(), end, mine); };
  Place place{.index_on_host = static_cast<int>(on_host(seats.begin() + process) * replicas + index),
              .on_host = static_cast<int>(on_host(seats.end()) * replicas),
              .sharers = static_cast<int>(sharing(seats.end()) * replicas),
              .has_other_hosts = on_host(seats.end()) < std::ssize(seats)};
  // Equal shares, as a step waits for its slowest replica, but each from where an even cut would start.
  const auto first = mine.cores.begin() +
                     std::ssize(mine.cores) * (sharing(seats.begin() + process) * replicas + index) / place.sharers;
  place.cores.assign(first, first + std::ssize(mine.cores) / place.sharers);
  return place;
}

}  // namespace cnnbench
