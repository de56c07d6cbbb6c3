#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cnnbench {

struct LabelledPicture {
  std::string path;
  std::string class_name;
  int64_t line;
};

struct MatchedLabels {
  std::vector<LabelledPicture> pictures;  // All of them, in the order of their file names.
  int64_t spare_lines = 0;                // That name a picture which is not there.
};

// Gives each picture its class from a labels file, which has one of two forms:
//   - A class on each line, for the pictures in the order of their names.
//   - A table with a column of pictures, and beside it one of classes. A class may be followed by boxes, as in
//     Kaggle's LOC_val_solution.csv.
// `known_classes`, which may be empty, tell titles from labels. A UserError's message is the cause.
MatchedLabels match_labels(std::string_view text, std::span<const std::string> pictures,
                           std::span<const std::string> known_classes);

}  // namespace cnnbench
