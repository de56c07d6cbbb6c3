#pragma once

// Gives pictures their classes from a text file.

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/base/layouts.h"

namespace cnnbench {

// The file has one of two forms:
//   - A table with a column of pictures and a column of classes. table_columns.h tells which is which.
//   - A class on each line, for the pictures in the order of their names.
// `known_classes` and `label_column` may be empty. The message of a UserError gives only the cause.
MatchedLabels match_labels(std::string_view text, std::vector<std::string> pictures,
                           std::span<const std::string> known_classes, std::string_view label_column = {});

// Returns the text of a file or a pipe. A pipe's text is kept, because it can be read only once.
std::string read_table_text(const std::filesystem::path& path);

// Returns each class once: in the order of their values if all are numbers, and else in byte order.
std::vector<std::string> classes_of(std::span<const LabelledPicture> pictures);

}  // namespace cnnbench
