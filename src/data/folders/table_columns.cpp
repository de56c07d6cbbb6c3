#include "data/folders/table_columns.h"

#include <algorithm>
#include <unordered_set>

#include <absl/hash/hash.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fmt/ranges.h>

#include "base/lists.h"
#include "base/random.h"
#include "data/base/names.h"
#include "data/folders/picture_files.h"

namespace cnnbench {
namespace {

// What a column holds, if it is taken for the column of pictures.
struct PictureColumn {
  std::unordered_set<size_t> pictures;
  bool has_suffixes = false;
  int64_t first_line = 0;
};

// What a column holds in the rows that name a picture.
struct Content {
  static constexpr size_t kMostValues = 50'000;

  int64_t filled = 0;
  int64_t known = 0;
  bool has_words = false;
  bool has_fractions = false;
  bool has_only_bits = true;
  bool has_only_splits = true;
  bool has_a_split = false;
  std::unordered_set<uint64_t> values;
  uint64_t hash = 0;  // Two columns with the same cells have the same hash.

  void add(std::string_view cell, const KnownClasses& classes) {
    const std::string name = classes.class_in(cell);
    hash = (Random(hash) / name).bits();
    const std::string_view number = plain_number(cell);
    has_only_bits &= number == "0" || number == "1";
    if (cell.empty()) return;
    ++filled;
    known += classes.contains(name) ? 1 : 0;
    double value = 0;
    const bool is_number = absl::SimpleAtod(name, &value);
    has_words |= !is_number;
    has_fractions |= is_number && name.find('.') != std::string::npos;
    const bool is_split = split_in(cell) && words_in(cell).size() == 1;
    has_only_splits &= is_split;
    has_a_split |= is_split;
    if (values.size() < kMostValues) values.insert(absl::HashOf(name));
  }
};

std::string title_of(const TableColumns& table, size_t column) {
  const bool has_title = column < table.titles.size() && !table.titles[column].empty();
  return has_title ? fmt::format("{:?}", table.titles[column]) : std::to_string(column + 1);
}

std::string titles_of(const TableColumns& table, std::span<const size_t> columns) {
  constexpr size_t kMostListed = 12;
  const auto titles = vector_of(columns.first(std::min(columns.size(), kMostListed)),
                                [&](size_t column) { return title_of(table, column); });
  return fmt::format("{}{}", fmt::join(titles, ", "), columns.size() > kMostListed ? " and more" : "");
}

Title meaning_of(const TableColumns& table, size_t column) {
  if (table.titles.empty()) return Title::kUnknown;
  return meaning_of_title(column < table.titles.size() ? table.titles[column] : "");
}

// Returns the split that a title such as "is_valid" asks about, or null.
const SplitWord* split_asked_by(const TableColumns& table, size_t column) {
  const auto split = column < table.titles.size() ? split_in(table.titles[column]) : std::nullopt;
  return split && split->rest.starts_with("is") ? split->word : nullptr;
}

// The titles come before the first picture. Above them may be a heading, which fills only one cell.
void find_titles(std::string_view text, int64_t first_picture_line, TableColumns& table) {
  for_each_row(text, table.separator, [&](const CsvRow& row) {
    if (table.title_line > 0 || row.line >= first_picture_line || row.cells.size() < 2) return;
    const std::string_view above = row.at(table.picture);
    if (has_picture_extension(above) || std::ranges::any_of(above, absl::ascii_isdigit)) return;
    table.title_line = row.line;
    table.titles = row.cells;
    table.titles.resize(std::min(row.width, kMaxColumns));
  });
}

// If pictures are named by numbers, then a column of row numbers or classes seems to name some too.
std::optional<TableColumns> find_picture_column(std::string_view text, char separator, const PictureIndex& index,
                                                const KnownClasses& known) {
  std::vector<PictureColumn> columns;
  for_each_row(text, separator, [&](const CsvRow& row) {
    if (row.cells.size() < 2 || known.contains(fmt::to_string(fmt::join(row.cells, std::string(1, separator))))) return;
    columns.resize(std::max(columns.size(), row.cells.size()));
    for (size_t i = 0; i < row.cells.size(); ++i) {
      const auto match = index.find(row.cells[i]);
      if (!match) continue;
      columns[i].pictures.insert(match->picture);
      columns[i].has_suffixes |= has_picture_extension(row.cells[i]);
      if (columns[i].first_line == 0) columns[i].first_line = row.line;
    }
  });

  std::optional<TableColumns> best;
  std::tuple<bool, bool, size_t> best_rank;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].pictures.empty()) continue;
    TableColumns table{.separator = separator, .picture = i};
    find_titles(text, columns[i].first_line, table);
    const Title meaning = meaning_of(table, i);
    if (!columns[i].has_suffixes && (meaning == Title::kClass || meaning == Title::kOther)) continue;
    const std::tuple rank{columns[i].has_suffixes, meaning == Title::kPicture, columns[i].pictures.size()};
    if (best && rank <= best_rank) continue;
    best = std::move(table);
    best_rank = rank;
  }
  return best;
}

class ClassColumnChooser {
 public:
  ClassColumnChooser(std::string_view text, const PictureIndex& index, const KnownClasses& known, TableColumns& table)
      : table_(&table) {
    for_each_row(text, table.separator, [&](const CsvRow& row) {
      if (row.line <= table.title_line || !index.find(row.at(table.picture))) return;
      is_ragged_ |= rows_++ > 0 && row.cells.size() != contents_.size();
      contents_.resize(std::max(contents_.size(), row.cells.size()));
      for (size_t i = 0; i < contents_.size(); ++i) contents_[i].add(row.at(i), known);
    });
    for (size_t i = 0; i < contents_.size(); ++i) {
      if (i == table.picture || contents_[i].filled == 0) continue;
      // "train" and "test" can be classes too.
      const Title meaning = meaning_of(table, i);
      const bool has_splits = meaning == Title::kOther ? contents_[i].has_a_split || split_asked_by(table, i) != nullptr
                                                       : contents_[i].has_only_splits && meaning != Title::kClass;
      if (has_splits && contents_.size() > 2) {
        table.split = i;
      } else {
        others_.push_back(i);
      }
    }
  }

  void take(std::string_view wanted) const {
    const std::vector<std::string>& titles = table_->titles;
    const auto is_wanted = [&](const std::string& title) { return absl::EqualsIgnoreCase(title, wanted); };
    size_t column = std::ranges::find_if(titles, is_wanted) - titles.begin();
    if (column == titles.size()) column = absl::SimpleAtoi(wanted, &column) ? column - 1 : kMaxColumns;
    if (column >= contents_.size() || column == table_->picture)
      throw UserError("--label_column={} is not one of its columns, which are {}", wanted, titles_of(*table_, others_));
    table_->classes = {column};
  }

  void choose() const {
    // Between spaces, the words of one class look like several columns.
    table_->takes_rest_of_line = table_->separator == ' ' && is_ragged_ && table_->picture == 0;
    table_->classes = table_->takes_rest_of_line ? std::vector<size_t>{1} : candidates();
    const std::vector<size_t>& columns = table_->classes;
    const auto has_only_bits = [&](size_t column) { return contents_[column].has_only_bits; };
    const bool is_one_hot = columns.size() > 1 && !table_->titles.empty() &&
                            std::ranges::all_of(columns, has_only_bits) &&
                            meaning_of(*table_, columns[0]) != Title::kClass;
    if (columns.size() == 1 && is_unique_to_pictures(columns[0])) {
      throw UserError(
          "column {} differs for nearly every picture, so it is probably not the class (see --label_column)",
          title_of(*table_, columns[0]));
    }
    if (columns.size() == 1 || is_one_hot) return;
    if (others_.empty()) throw UserError("it names the pictures, but no classes");
    if (columns.empty())
      throw UserError("none of its columns, {}, looks like a class (see --label_column)", titles_of(*table_, others_));
    throw AmbiguousColumns("the columns {} could each be the class", titles_of(*table_, columns));
  }

 private:
  // True for numbers of rows, and for captions.
  bool is_unique_to_pictures(size_t column) const {
    constexpr int64_t kFewestRows = 20;
    const Content& content = contents_[column];
    return meaning_of(*table_, column) != Title::kClass && content.known < content.filled && rows_ >= kFewestRows &&
           10 * content.values.size() >= 9 * std::min<size_t>(rows_, Content::kMostValues);
  }

  std::vector<size_t> where(std::vector<size_t> columns, auto condition) const {
    std::erase_if(columns, [&](size_t column) { return !condition(column, contents_[column]); });
    return columns;
  }

  std::vector<size_t> candidates() const {
    const auto meaning = [&](Title title) {
      return where(others_, [&](size_t column, const Content& content) {
        return meaning_of(*table_, column) == title &&
               (!content.has_fractions || content.has_words || content.known > 0);
      });
    };
    const auto is_known = [](size_t, const Content& content) { return content.known == content.filled; };
    const auto is_known_word = [&](size_t column, const Content& content) {
      return content.has_words && is_known(column, content);
    };
    const std::vector<size_t> titled = meaning(Title::kClass), untitled = meaning(Title::kUnknown);
    // From the strongest evidence to the weakest. Numbers can equal the names of classes by chance.
    for (const std::vector<size_t>& columns :
         {where(titled, is_known), where(others_, is_known_word), titled, where(untitled, is_known), untitled}) {
      if (columns.empty()) continue;
      const auto is_like_first = [&](size_t column) { return contents_[column].hash == contents_[columns[0]].hash; };
      return std::ranges::all_of(columns, is_like_first) && !contents_[columns[0]].has_only_bits
                 ? std::vector{columns[0]}
                 : columns;
    }
    return {};
  }

  TableColumns* table_;
  std::vector<Content> contents_;
  std::vector<size_t> others_;  // The columns that have neither pictures nor splits, and are not empty.
  int64_t rows_ = 0;
  bool is_ragged_ = false;
};

// A bare number or word could be a class, so the first line must be a path.
bool is_list_of_pictures(std::string_view text, const PictureIndex& index, const KnownClasses& known) {
  std::string first;
  for_each_row(text, '\0', [&](const CsvRow& row) {
    if (first.empty()) first = row.cells[0];
  });
  return (first.find_first_of("/\\") != std::string::npos || has_picture_extension(first)) && !known.contains(first) &&
         index.find(first);
}

}  // namespace

KnownClasses::KnownClasses(std::span<const std::string> names) {
  std::map<std::string_view, int> spellings;
  for (const std::string& name : names) ++spellings[plain_number(name)];
  for (const std::string& name : names) {
    by_spelling_[name] = name;
    if (spellings[plain_number(name)] == 1) by_spelling_[plain_number(name)] = name;
  }
}

std::string KnownClasses::class_in(std::string_view cell) const {
  const std::vector<std::string_view> words = absl::StrSplit(cell, absl::MaxSplits(' ', 5));
  const bool has_box = words.size() >= 5 && std::all_of(&words[1], &words[1] + 4, is_digits);
  const std::string_view name = has_box ? words[0] : cell;
  for (const std::string_view spelling : {cell, name, plain_number(name)}) {
    if (const auto found = by_spelling_.find(spelling); found != by_spelling_.end()) return std::string(found->second);
  }
  return std::string(plain_number(name) == name ? name : absl::StripSuffix(name, ".0"));
}

std::string TableColumns::class_cell(const CsvRow& row, const std::filesystem::path& path) const {
  if (classes.empty()) return path.parent_path().filename();
  if (title_line > 0 && separator != ' ' && row.cells.size() > titles.size())
    throw UserError("line {} has more cells than the header line. Put quotes around any cell that contains a {:?}",
                    row.line, separator);
  if (takes_rest_of_line) return fmt::to_string(fmt::join(std::span(row.cells).subspan(1), " "));
  if (classes.size() == 1) return std::string(row.at(classes[0]));
  const auto is_set = [&](size_t column) { return plain_number(row.at(column)) == "1"; };
  if (const int64_t count = std::ranges::count_if(classes, is_set); count != 1)
    throw UserError("line {} has a 1 in {} class columns, and a picture must have exactly one", row.line, count);
  return titles[*std::ranges::find_if(classes, is_set)];
}

const SplitWord* TableColumns::split_of(const CsvRow& row) const {
  if (!split) return nullptr;
  std::string_view word = row.at(*split);
  if (const SplitWord* asked = split_asked_by(*this, *split)) {
    bool is_in = false;
    if (!absl::SimpleAtob(plain_number(word), &is_in)) return nullptr;
    word = is_in ? asked->word : asked->split == Split::kTraining ? "test" : "train";
  }
  const std::optional<SplitName> name = split_in(word);
  return name ? name->word : nullptr;
}

std::string TableColumns::describe() const {
  if (classes.empty()) return "the folders of the pictures";
  return fmt::format("{} {}", classes.size() == 1 ? "column" : "the columns", titles_of(*this, classes));
}

std::optional<TableColumns> find_columns(std::string_view text, const PictureIndex& pictures, const KnownClasses& known,
                                         std::string_view label_column) {
  for (const char separator : {'\t', ';', ',', ' '}) {
    if (text.find(separator) == std::string_view::npos) continue;
    std::optional<TableColumns> table = find_picture_column(text, separator, pictures, known);
    if (!table) continue;
    const ClassColumnChooser chooser(text, pictures, known, *table);
    label_column.empty() ? chooser.choose() : chooser.take(label_column);
    return table;
  }
  if (is_list_of_pictures(text, pictures, known)) return TableColumns{.separator = '\0', .picture = 0};
  return std::nullopt;
}

}  // namespace cnnbench
