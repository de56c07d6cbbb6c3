#pragma once

// Shares out a host's cores and devices among the replicas that run on it.

#include <string>
#include <vector>

#include <nlohmann/json.hpp>

namespace cnnbench {

// Where a process runs.
struct ProcessPlacement {
  std::string host;
  std::vector<int> cores;  // The cores that it may use. Neighbouring cores are listed together.

  bool operator==(const ProcessPlacement&) const = default;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProcessPlacement, host, cores)

// A replica's part of its host.
struct ReplicaPlacement {
  int index_on_host = 0;
  int on_host = 1;         // The number of replicas on the host, over all processes.
  int sharers = 1;         // The number of replicas that were given the same cores, and split them.
  std::vector<int> cores;  // Its own cores. It is empty if there are too few for all replicas.
  bool has_other_hosts = false;
};

// Returns the placement of replica `index` of the `replicas` in process `process`.
ReplicaPlacement place_among(const std::vector<ProcessPlacement>& placements, int process, int replicas, int index);

}  // namespace cnnbench
