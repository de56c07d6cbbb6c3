#pragma once

#include <optional>
#include <string>

namespace cnnbench {

// What started this process as one of several ranks, as its environment tells.
struct Launcher {
  std::string name;
  int rank;
  int size;
  int local_size;  // The ranks on this host.
};

std::optional<Launcher> find_launcher();

}  // namespace cnnbench
