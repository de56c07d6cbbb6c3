#pragma once

// Checks every example of a data set and summarises its splits.

#include <map>

#include "data/data_set.h"
#include "data/picture.h"

namespace cnnbench {

struct SplitSummary {
  Split split;
  int64_t examples = 0;
  // The fields below cover only the examples that a run would use.
  int64_t usable = 0;
  int64_t bytes = 0;
  std::map<int32_t, int64_t> by_label;
  // Sizes are ordered by area.
  Size smallest{};
  Size median{};
  Size largest{};
};

struct Findings {
  std::vector<SplitSummary> splits;  // Only the splits that exist and could be opened.
  std::vector<Problem> problems;
};

// Reads and decodes every example, on all threads.
Findings verify(DataSet data);

}  // namespace cnnbench
