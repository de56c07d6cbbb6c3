#pragma once

// Splits text into rows and cells, as spreadsheets write them.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <absl/functional/function_ref.h>

namespace cnnbench {

inline constexpr size_t kMaxColumns = 4096;

struct CsvRow {
  std::vector<std::string> cells;  // Without quotes and outer spaces. The last one is not empty.
  int64_t line;                    // The line on which the row starts, counted from 1.
  size_t width;                    // The number of its cells, with the empty ones at its end.

  std::string_view at(size_t column) const { return column < cells.size() ? cells[column] : std::string_view(); }
};

// Calls `visit` for each row that is not empty. A cell in quotes may hold separators, line ends and doubled quotes.
// If the separator is a space, several in a row count as one. The message of a UserError gives only the cause.
void for_each_row(std::string_view text, char separator, absl::FunctionRef<void(const CsvRow&)> visit);

}  // namespace cnnbench
