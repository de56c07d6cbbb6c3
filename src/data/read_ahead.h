#pragma once

// Prefetches shuffled examples in storage order, so that the disk sees long sequential reads.

#include <functional>
#include <vector>

#include "data/base/source.h"

namespace cnnbench {

// Returns a stream of examples in stretches. While one stretch is read, the source prefetches the next at the same
// pace, but in storage order.
class ReadAhead {
 public:
  // Appends the next stretch, which must not be empty. Indices past the end of the source are still returned.
  using NextStretch = std::function<void(std::vector<int64_t>&)>;

  ReadAhead(const Source& source, NextStretch next_stretch);

  int64_t next();

 private:
  void plan_coming();
  void announce(size_t until);

  const Source* source_;
  NextStretch next_stretch_;
  std::vector<int64_t> current_;
  size_t taken_ = 0;
  std::vector<int64_t> coming_;
  std::vector<int64_t> coming_sorted_;
  size_t announced_ = 0;
};

}  // namespace cnnbench
