#pragma once

// Works out which column of a table has the pictures, and which their classes.

#include <filesystem>
#include <map>
#include <optional>
#include <span>

#include "base/error.h"
#include "data/base/names.h"
#include "data/folders/csv.h"
#include "data/folders/picture_index.h"

namespace cnnbench {

// The classes that the data is known to have. There may be none.
class KnownClasses {
 public:
  explicit KnownClasses(std::span<const std::string> names);

  bool empty() const { return by_spelling_.empty(); }
  std::string_view any() const { return by_spelling_.begin()->second; }
  bool contains(std::string_view name) const { return by_spelling_.contains(name); }
  // Returns the class that a cell means. Boxes may follow it, and a number may be spelt in another way.
  std::string class_in(std::string_view cell) const;

 private:
  std::map<std::string_view, std::string_view> by_spelling_;
};

struct TableColumns {
  char separator;
  int64_t title_line = 0;           // 0 if the table has no titles.
  std::vector<std::string> titles;  // They may be empty.
  size_t picture;
  // One column with the class, or one for each class with a 1 in the picture's. With none, a picture's folder is its
  // class.
  std::vector<size_t> classes;
  bool takes_rest_of_line = false;
  std::optional<size_t> split;  // A column that says "train", "test" and so on.

  // Returns the text that gives the class of the row, which names the picture at `path`.
  std::string class_cell(const CsvRow& row, const std::filesystem::path& path) const;
  // Returns null if the row names no split.
  const SplitWord* split_of(const CsvRow& row) const;
  // Names the class column for a message.
  std::string describe() const;
};

// Its message lists the columns.
class AmbiguousColumns : public UserError {
 public:
  using UserError::UserError;
};

// Returns nothing if the rows name no pictures. `label_column` is a title or a number from 1, or is
// empty. The message of a UserError gives only the cause.
std::optional<TableColumns> find_columns(std::string_view text, const PictureIndex& pictures, const KnownClasses& known,
                                         std::string_view label_column);

}  // namespace cnnbench
