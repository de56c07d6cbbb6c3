#pragma once

// Finds the addresses on which this process's gRPC server listens.

#include "comm/cluster/cluster.h"

namespace cnnbench {

struct Endpoint {
  std::string address;  // Numeric, with the port.
  bool is_loopback;
};

// Returns where this process's server must listen for its peers to reach it. In Kubernetes, for example, a name may
// resolve late, or at first to its previous host. So this retries until the timeout, and then throws a UserError.
std::vector<Endpoint> find_own_endpoints(const Cluster& cluster, Timeouts timeouts);

}  // namespace cnnbench
