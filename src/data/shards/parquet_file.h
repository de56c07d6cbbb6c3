#pragma once

// The interface of libcnnbench_parquet.so. It is a module of its own, because libparquet needs many large libraries.

#include <filesystem>
#include <string>
#include <variant>
#include <vector>

#include <absl/functional/function_ref.h>

#include "data/shards/extent.h"

namespace cnnbench {

// It holds one page of a column in memory at a time. Damage is a UserError that names the file.
class ParquetFile {
 public:
  struct Column {
    enum class Kind { kBytes, kText, kInteger };

    std::string name;  // For the bytes of the hub's image feature, this is the feature's name.
    Kind kind;
    int number;
    bool has_extents;  // Its values can be read from the file without libparquet.
  };
  using Label = std::variant<std::monostate, int64_t, std::string_view>;

  virtual ~ParquetFile() = default;

  virtual void for_each_label(const Column& column, absl::FunctionRef<void(const Label&)> visit) const = 0;
  // A missing picture is empty. The extent is valid if the column has extents.
  virtual void for_each_picture(const Column& column,
                                absl::FunctionRef<void(std::string_view, const FileExtent&)> visit) const = 0;

  std::filesystem::path path;
  std::vector<Column> columns;  // Only those with one value of such a kind in each row.
  std::string hub_metadata;     // JSON, or empty.
};

}  // namespace cnnbench

// Returns null if `version` is not the module's. The caller owns the result.
extern "C" [[gnu::visibility("default")]] cnnbench::ParquetFile* cnnbench_open_parquet(
    const char* version, const std::filesystem::path& path);
