#pragma once

#include <string>
#include <vector>

namespace cnnbench {

// Where a process runs.
struct Seat {
  std::string host;
  std::vector<int> cores;  // That it may use, with neighbours side by side.

  bool operator==(const Seat&) const = default;
};

// A replica's part of its host.
struct Place {
  int index_on_host = 0;
  int on_host = 1;         // The replicas there, of all processes.
  int sharers = 1;         // Those that were given the same cores, and split them.
  std::vector<int> cores;  // Its own. Empty if there are too few to go round.
  bool has_other_hosts = false;
};

// Of replica `index` of the `replicas` in process `process`.
Place place_among(const std::vector<Seat>& seats, int process, int replicas, int index);

}  // namespace cnnbench
