#pragma once

// Parses a text file that assigns classes to pictures.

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
  std::vector<LabelledPicture> pictures;  // All pictures, sorted by file name.
  int64_t spare_lines = 0;                // The number of lines that name a missing picture.
};

// Gives each picture its class from a labels file, which has one of two forms:
//   - A class on each line, for the pictures in the order of their names.
//   - A table with a column of pictures, and beside it a column of classes. A class may be followed by boxes, as in
//     Kaggle's LOC_val_solution.csv.
// `known_classes` may be empty. It helps to distinguish column titles from labels. The message of a UserError gives
// only the cause.
MatchedLabels match_labels(std::string_view text, std::span<const std::string> pictures,
                           std::span<const std::string> known_classes);

}  // namespace cnnbench
