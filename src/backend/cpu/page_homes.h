#pragma once

// Chooses a NUMA node for each page of a work space. Nearly every kernel gives thread i the i-th part of each tensor.
// But several tensors reuse one page, so the page goes to the node that uses it most.

#include <span>

#include "backend/program.h"

namespace cnnbench::cpu {

struct PageHomes {
  static constexpr int64_t kPageBytes = 2 << 20;

  // The work space starts `first_byte` bytes into its first page.
  PageHomes(const Program& program, std::span<const int> node_of_thread, int64_t first_byte = 0);

  std::vector<int> nodes;
  double local_share = 1;  // Of the bytes that the launches read and write in the work space.
};

}  // namespace cnnbench::cpu
