#pragma once

#include "comm/cluster/cluster.h"

namespace cnnbench {

struct Endpoint {
  std::string address;  // Numeric, with the port.
  bool is_loopback;
};

// Where this process's server must listen for its peers to reach it. A name may resolve late, or at first to the host
// that had it before, as in Kubernetes. So it is tried until the timeout, and then this throws a UserError.
std::vector<Endpoint> find_own_endpoints(const Cluster& cluster, Patience patience);

}  // namespace cnnbench
