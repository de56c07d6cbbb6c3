#pragma once

// Checks every example of a data set and summarises its splits.

#include <map>

#include "data/data_set.h"
#include "data/pictures/trait_counts.h"

namespace cnnbench {

struct Thumbnail {
  std::string place;
  std::string jpeg;
};

struct SplitSummary {
  Split split;
  int64_t examples = 0;
  // The fields below cover only the examples that a run would use.
  int64_t usable = 0;
  int64_t bytes = 0;
  std::map<int32_t, int64_t> by_label;
  std::map<std::pair<int64_t, int64_t>, int64_t> by_size;  // The key is the area and the width.
  TraitCounts traits;
  std::map<int32_t, std::vector<Thumbnail>> thumbnails;  // By label.

  // 0 gives the smallest picture by area, and 1 the largest.
  Size size_at(double quantile) const;
};

// Pictures with the same pixels that lie in two splits or in two classes.
struct Twins {
  struct Copy {
    Split split;
    int32_t label;
    std::string place;
  };

  std::vector<Copy> copies;  // One for each split and class.
  std::string thumbnail;
};

struct Findings {
  std::vector<SplitSummary> splits;  // Only the splits that exist and could be opened.
  std::vector<Problem> problems;
  int64_t pictures_in_two_splits = 0;
  int64_t pictures_in_two_classes = 0;
  std::vector<Twins> twins;  // Only the first ones, if there are many.
};

struct VerifyOptions {
  Appearance appearance;
  bool makes_thumbnails = false;
};

// Reads and decodes every example, on all threads.
Findings verify(DataSet data, const VerifyOptions& options = {});

}  // namespace cnnbench
