#pragma once

#include <string>
#include <vector>

namespace cnnbench {

// Addresses on loopback, and the flags that name them.
struct HostLists {
  HostLists(int server_count, int worker_count);

  std::string flags(std::string_view role, int index) const;

  std::vector<std::string> servers;
  std::vector<std::string> workers;
};

}  // namespace cnnbench
