#include "data/folders/label_table.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <set>

#include "base/file.h"
#include "base/lists.h"
#include "data/folders/table_columns.h"

namespace cnnbench {
namespace {

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

void match_by_name(std::string_view text, const TableColumns& table, const PictureIndex& index,
                   const KnownClasses& known, MatchedLabels& labels) {
  std::vector<int> agreements(labels.pictures.size(), -1);
  std::vector<int64_t> rival_lines(labels.pictures.size());
  for_each_row(text, table.separator, [&](const CsvRow& row) {
    if (row.line <= table.title_line || row.at(table.picture).empty()) return;
    const auto match = index.find(row.at(table.picture));
    labels.spare_lines += !match || (agreements[match->picture] >= 0 && match->agreement != agreements[match->picture]);
    if (!match || match->agreement < agreements[match->picture]) return;
    LabelledPicture& picture = labels.pictures[match->picture];
    if (match->rival)
      throw UserError("line {} can mean {} or {}. Use a data folder that holds only one of them", row.line,
                      picture.path, labels.pictures[*match->rival].path);
    const std::string name = known.class_in(table.class_cell(row, picture.path));
    if (name.empty()) throw UserError("line {} has no class", row.line);
    if (std::exchange(agreements[match->picture], match->agreement) < match->agreement) {
      rival_lines[match->picture] = 0;
    } else if (name != picture.class_name) {
      rival_lines[match->picture] = picture.line;
    }
    picture.class_name = name;
    picture.line = row.line;
    picture.split = table.split_of(row);
  });
  for (size_t i = 0; i < rival_lines.size(); ++i) {
    const LabelledPicture& picture = labels.pictures[i];
    if (rival_lines[i] > 0)
      throw UserError("lines {} and {} give {} two classes", rival_lines[i], picture.line, file_name(picture.path));
  }
}

// With no class to compare with, the lines of a table for other pictures must not pass for classes.
bool are_plausible_classes(std::span<const LabelledPicture> pictures, const KnownClasses& known) {
  if (!known.empty()) {
    return std::ranges::any_of(pictures, [&](const LabelledPicture& picture) {
      return known.contains(picture.class_name) || is_digits(picture.class_name);
    });
  }
  const auto has_cells = [](const LabelledPicture& picture) {
    return picture.class_name.find_first_of("\t;,.") != std::string::npos;
  };
  return classes_of(pictures).size() < pictures.size() || std::ranges::none_of(pictures, has_cells);
}

void match_in_order(std::string_view text, const KnownClasses& known, std::vector<LabelledPicture>& pictures) {
  int64_t lines = 0;
  auto next = pictures.begin();
  bool is_too_long = false;
  for_each_row(text, '\0', [&](const CsvRow& row) {
    const std::string_view cell = row.cells[0];
    const std::string name = known.class_in(cell.substr(0, cell.find_last_not_of(" \t,;") + 1));
    if (name.empty()) return;
    ++lines;
    const bool is_title =
        known.empty() ? meaning_of_title(name) == Title::kClass && lines == 1 && std::ranges::none_of(name, isdigit)
                      : !known.contains(name) && std::ranges::none_of(name, isdigit);
    if (is_title && next == pictures.begin()) return;
    is_too_long = next == pictures.end();
    if (is_too_long) return;
    next->class_name = name;
    next++->line = row.line;
  });
  if (is_too_long || next != pictures.end() || !are_plausible_classes(pictures, known)) {
    throw UserError(
        "its {} lines do not match the {} pictures. The lines must either name the pictures, or give one class per "
        "picture in the order of their names",
        lines, pictures.size());
  }
  const auto out_of_order = std::ranges::adjacent_find(pictures, [](const auto& a, const auto& b) {
    return strverscmp(std::string(file_name(a.path)).c_str(), std::string(file_name(b.path)).c_str()) >= 0;
  });
  if (out_of_order != pictures.end()) {
    throw UserError("programs disagree on whether {} comes before {}. Start each line with its picture's name",
                    file_name(out_of_order->path), file_name(std::next(out_of_order)->path));
  }
}

}  // namespace

MatchedLabels match_labels(std::string_view text, std::vector<std::string> pictures,
                           std::span<const std::string> known_classes, std::string_view label_column) {
  std::ranges::sort(pictures, {}, [](std::string_view path) { return std::pair(file_name(path), path); });
  const PictureIndex index(pictures);
  const KnownClasses known(known_classes);
  MatchedLabels labels{vector_of(pictures, [](const std::string& path) { return LabelledPicture{path}; })};
  if (const std::optional<TableColumns> table = find_columns(text, index, known, label_column)) {
    match_by_name(text, *table, index, known, labels);
    labels.column = table->describe();
  } else {
    match_in_order(text, known, labels.pictures);
  }

  std::erase_if(labels.pictures, [&](LabelledPicture& picture) {
    if (picture.line == 0) labels.unlisted.push_back(std::move(picture.path));
    return picture.line == 0;
  });
  const auto is_foreign_number = [&](const LabelledPicture& picture) {
    return is_digits(picture.class_name) && !known.contains(picture.class_name);
  };
  if (!known.empty() && std::ranges::all_of(labels.pictures, is_foreign_number)) {
    throw UserError(
        "it gives the classes as numbers, and classes can be numbered in several ways. Give the names of the classes, "
        "such as {}",
        known.any());
  }
  return labels;
}

std::string read_table_text(const std::filesystem::path& path) {
  const auto read = [&] {
    std::string bytes = read_file(path);
    if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\xD0\xCF\x11\xE0"))
      throw UserError("{} is a workbook or an archive. Save the table as 'CSV UTF-8'.", path.string());
    if (bytes.starts_with("{\"") || bytes.starts_with("[{"))
      throw UserError("{} is JSON. Write the pictures and their classes as CSV.", path.string());
    if (is_git_lfs_pointer(bytes)) throw UserError("{} is a Git LFS pointer. Run 'git lfs pull'.", path.string());
    return to_utf8(std::move(bytes), path);
  };
  if (std::filesystem::is_regular_file(path)) return read();
  static std::mutex mutex;
  static std::map<std::filesystem::path, std::string> pipes;
  const std::scoped_lock lock(mutex);
  if (!pipes.contains(path)) pipes.emplace(path, read());
  return pipes[path];
}

std::vector<std::string> classes_of(std::span<const LabelledPicture> pictures) {
  std::set<std::string> names;
  for (const LabelledPicture& picture : pictures) names.insert(picture.class_name);
  std::vector<std::string> classes(names.begin(), names.end());
  if (std::ranges::all_of(classes, is_digits)) std::ranges::stable_sort(classes, {}, &std::string::size);
  return classes;
}

}  // namespace cnnbench
