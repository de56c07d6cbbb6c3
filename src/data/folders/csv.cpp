#include "data/folders/csv.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include "base/error.h"

namespace cnnbench {
namespace {

class CsvReader {
 public:
  CsvReader(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  bool read(CsvRow& row) {
    row.cells.clear();
    row.line = line_;
    if (rest_.empty()) return false;
    size_t column = 0;
    do {
      if (std::string cell = read_cell(); !cell.empty()) {
        if (column >= kMaxColumns) throw UserError("line {} has more than {} columns", row.line, kMaxColumns);
        row.cells.resize(column);
        row.cells.push_back(std::move(cell));
      }
      ++column;
    } while (absl::ConsumePrefix(&rest_, {&separator_, 1}));
    row.width = column;
    absl::ConsumePrefix(&rest_, "\r");
    absl::ConsumePrefix(&rest_, "\n");
    ++line_;
    return true;
  }

 private:
  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string read_cell() {
    take(rest_.find_first_not_of(' '));
    std::string cell;
    for (bool is_first = true; absl::ConsumePrefix(&rest_, "\""); is_first = false) {
      if (!is_first) cell += '"';
      const size_t end = rest_.find('"');
      if (end == std::string_view::npos) throw UserError("the quote that opens on line {} is never closed", line_);
      cell += take(end);
      take(1);
    }
    line_ += std::ranges::count(cell, '\n');
    const auto is_end = [&](char byte) { return byte == separator_ || byte == '\r' || byte == '\n'; };
    cell += take(std::ranges::find_if(rest_, is_end) - rest_.begin());
    absl::StripAsciiWhitespace(&cell);
    return cell;
  }

  std::string_view rest_;
  char separator_;
  int64_t line_ = 1;
};

}  // namespace

void for_each_row(std::string_view text, char separator, absl::FunctionRef<void(const CsvRow&)> visit) {
  CsvReader reader(text, separator);
  for (CsvRow row; reader.read(row);) {
    if (!row.cells.empty()) visit(row);
  }
}

}  // namespace cnnbench
