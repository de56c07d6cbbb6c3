#include "data/labels_file.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <set>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "base/error.h"
#include "data/picture_files.h"

namespace cnnbench {
namespace {

constexpr size_t kMostCells = 8;  // Further cells are ignored.

struct Line {
  std::string_view text;
  int64_t number;
};

// Calls `visit` for each non-empty line, until it returns false.
template <class Visit>
void for_each_line(std::string_view text, Visit visit) {
  for (int64_t number = 1; !text.empty(); ++number) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view line = text.substr(0, end);
    const size_t last = line.find_last_not_of(" \t,;");
    if (last != std::string_view::npos && !visit(Line{line.substr(0, last + 1), number})) return;
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
  }
}

// Splits a line by the rules of CSV.
std::vector<std::string> cells_of(std::string_view line, char separator) {
  std::vector<std::string> cells(1);
  bool is_quoted = false;
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '"' && !(is_quoted && line.substr(i + 1).starts_with('"'))) {
      is_quoted = !is_quoted;
    } else if (line[i] == separator && !is_quoted) {
      if (cells.size() == kMostCells) break;
      if (separator != ' ' || !cells.back().empty()) cells.emplace_back();
    } else {
      cells.back() += line[line[i] == '"' ? ++i : i];
    }
  }
  for (std::string& cell : cells) absl::StripAsciiWhitespace(&cell);
  return cells;
}

std::string_view file_name(std::string_view path) { return path.substr(path.find_last_of("/\\") + 1); }
std::string_view stem_of(std::string_view name) { return name.substr(0, name.rfind('.')); }
bool is_number(std::string_view text) { return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit); }

class Matcher {
 public:
  Matcher(std::string_view text, std::span<const std::string> paths, std::span<const std::string> known)
      : text_(text), known_(known.begin(), known.end()) {
    for (const std::string& path : paths) pictures_.push_back({path});
    std::ranges::sort(pictures_, {}, [](const LabelledPicture& picture) { return file_name(picture.path); });
    for (size_t i = 0; i < pictures_.size(); ++i) {
      const auto [twin, is_new] = by_name_.emplace(file_name(pictures_[i].path), i);
      if (!is_new) throw UserError("{} and {} have the same name", pictures_[twin->second].path, pictures_[i].path);
    }
    for (size_t i = 0; i < pictures_.size(); ++i) by_name_.emplace(stem_of(file_name(pictures_[i].path)), i);
  }

  MatchedLabels match() {
    const std::optional<Table> table = find_table();
    const int64_t spare_lines = table ? match_by_name(*table) : 0;
    if (!table) match_in_order();
    const auto is_foreign_number = [&](const LabelledPicture& picture) {
      return is_number(picture.class_name) && !known_.contains(picture.class_name);
    };
    if (!known_.empty() && std::ranges::all_of(pictures_, is_foreign_number)) {
      throw UserError(
          "it has numbers, and ImageNet's classes are numbered in several ways. Give the names of the class folders, "
          "such as {}",
          *known_.begin());
    }
    return {std::move(pictures_), spare_lines};
  }

 private:
  struct Table {
    char separator;
    size_t picture_column;
    size_t class_column;
  };

  // The table may give the name with a different extension from the file's, or with none.
  LabelledPicture* find(std::string_view cell) {
    const std::string_view name = file_name(cell);
    auto found = by_name_.find(name);
    if (found == by_name_.end() && has_picture_extension(name)) found = by_name_.find(stem_of(name));
    return found == by_name_.end() ? nullptr : &pictures_[found->second];
  }

  // Detects the layout from the first line that has a picture in one cell and something beside it.
  std::optional<Table> find_table() {
    std::optional<Table> table;
    for_each_line(text_, [&](Line line) {
      for (const char separator : {'\t', ';', ',', ' '}) {
        if (line.text.find(separator) == std::string_view::npos || known_.contains(line.text)) continue;
        const std::vector<std::string> cells = cells_of(line.text, separator);
        const auto is_name = [&](const std::string& cell) { return find(cell) != nullptr; };
        const size_t column = std::ranges::find_if(cells, is_name) - cells.begin();
        if (cells.size() < 2 || column == cells.size()) continue;
        table = {separator, column, column + 1 < cells.size() ? column + 1 : column - 1};
        return false;
      }
      return true;
    });
    return table;
  }

  std::string class_in(const std::string& cell) const {
    const std::vector<std::string_view> words = absl::StrSplit(cell, absl::MaxSplits(' ', 5));
    const bool has_box = words.size() >= 5 && std::all_of(&words[1], &words[1] + 4, is_number);
    return has_box && !known_.contains(cell) ? std::string(words[0]) : cell;
  }

  int64_t match_by_name(const Table& table) {
    int64_t spare_lines = 0;
    for_each_line(text_, [&](Line line) {
      std::vector<std::string> cells = cells_of(line.text, table.separator);
      cells.resize(kMostCells);
      LabelledPicture* picture = find(cells[table.picture_column]);
      const std::string name = class_in(cells[table.class_column]);
      if (picture == nullptr) {
        spare_lines += known_.contains(name) ? 1 : 0;
        return true;
      }
      if (name.empty()) throw UserError("line {} has no class", line.number);
      if (picture->line > 0 && picture->class_name != name)
        throw UserError("lines {} and {} give {} two classes", picture->line, line.number, file_name(picture->path));
      picture->class_name = name;
      picture->line = line.number;
      return true;
    });
    if (const auto first = std::ranges::find(pictures_, 0, &LabelledPicture::line); first != pictures_.end()) {
      throw UserError("it has no line for {} of the pictures, such as {}",
                      std::ranges::count(pictures_, 0, &LabelledPicture::line), file_name(first->path));
    }
    return spare_lines;
  }

  void match_in_order() {
    int64_t lines = 0;
    for_each_line(text_, [&](Line) { return ++lines > 0; });
    int64_t surplus = lines - std::ssize(pictures_);
    auto next = pictures_.begin();
    for_each_line(text_, [&](Line line) {
      const std::string name = known_.contains(line.text) ? std::string(line.text) : cells_of(line.text, '\n')[0];
      const bool is_title = surplus > 0 && next == pictures_.begin() && !known_.empty() && !known_.contains(name);
      if (is_title) return surplus-- > 0;
      if (surplus != 0) return false;
      next->class_name = name;
      next++->line = line.number;
      return true;
    });
    if (surplus != 0 || !has_any_known_class()) {
      throw UserError("it has {} lines, which neither name the {} pictures nor give a class for each in turn", lines,
                      pictures_.size());
    }
    const auto out_of_order = std::ranges::adjacent_find(pictures_, [](const auto& a, const auto& b) {
      return strverscmp(std::string(file_name(a.path)).c_str(), std::string(file_name(b.path)).c_str()) > 0;
    });
    if (out_of_order != pictures_.end()) {
      throw UserError("programs disagree on whether {} comes before {}. Start each line with its picture's name",
                      file_name(out_of_order->path), file_name(std::next(out_of_order)->path));
    }
  }

  bool has_any_known_class() const {
    return known_.empty() || std::ranges::any_of(pictures_, [&](const LabelledPicture& picture) {
             return known_.contains(picture.class_name) || is_number(picture.class_name);
           });
  }

  std::string_view text_;
  std::set<std::string_view> known_;
  std::vector<LabelledPicture> pictures_;
  std::map<std::string, size_t, std::less<>> by_name_;  // Holds each name with and without its extension.
};

}  // namespace

MatchedLabels match_labels(std::string_view text, std::span<const std::string> pictures,
                           std::span<const std::string> known_classes) {
  return Matcher(text, pictures, known_classes).match();
}

}  // namespace cnnbench
