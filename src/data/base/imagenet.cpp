#include "data/base/imagenet.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

namespace cnnbench {
namespace {

constexpr std::string_view kImageNetTable =
#include "imagenet_classes.tsv.inc"
    ;

// Column 0 is the synset id, and column 1 the first of its names.
std::vector<std::string> imagenet_column(size_t column) {
  std::vector<std::string> cells;
  for (const std::string_view line : absl::StrSplit(kImageNetTable, '\n', absl::SkipEmpty())) {
    if (line.starts_with('#')) continue;
    const std::vector<std::string_view> row = absl::StrSplit(line, absl::ByAnyChar("\t,"));
    cells.emplace_back(row[column]);
  }
  return cells;
}

}  // namespace

const std::vector<std::string>& imagenet_synsets() {
  static const std::vector<std::string> kSynsets = imagenet_column(0);
  return kSynsets;
}

const std::vector<std::string>& imagenet_names() {
  static const std::vector<std::string> kNames = imagenet_column(1);
  return kNames;
}

std::optional<int64_t> imagenet_output(std::string_view folder, int64_t first_number) {
  int64_t number = 0;
  const bool is_number = std::ranges::all_of(folder, absl::ascii_isdigit) && absl::SimpleAtoi(folder, &number);
  const int64_t output =
      is_number ? number - first_number : std::ranges::find(imagenet_synsets(), folder) - imagenet_synsets().begin();
  return output >= 0 && output < kImageNetClasses ? std::optional(output) : std::nullopt;
}

}  // namespace cnnbench
