#pragma once

#include <functional>
#include <vector>

#include "data/source.h"

namespace cnnbench {

// Hands out a stream of examples in stretches. While one is read, the source hears of the next, at the same pace but
// in the order of storage. A disk thus sees long runs, however the stretch is shuffled.
class ReadAhead {
 public:
  // Appends the next stretch, which must not be empty. Numbers past the source's end are handed out all the same.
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
