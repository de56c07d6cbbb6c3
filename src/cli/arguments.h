#pragma once

// This file parses the words of a command line and expands flag files. It does not know which flags exist.

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"

namespace cnnbench {

// A command line that cannot be parsed. The messages use Abseil's wording, as tf_cnn_benchmarks does.
class FlagSyntaxError : public UserError {
 public:
  using UserError::UserError;
};

// "--name=value", "-name=value", "--name" or "-name".
struct Argument {
  explicit Argument(std::string_view text);

  // Returns the text after the "=". If there is no "=", it returns the next word and advances `index`.
  std::string take_value(std::span<const std::string> words, size_t& index) const;

  bool is_flag;
  std::string name;
  std::optional<std::string> value;
};

struct ExpandedWords {
  std::vector<std::string> words;  // Each --flagfile is replaced by the lines of its file.
  std::vector<std::filesystem::path> flag_files;
};
ExpandedWords expand_flag_files(std::span<const std::string> words);

// Expands a leading "~". A shell does this for "~/run", but not for "--train_dir=~/run" or for lines of a flag file.
std::string expand_home(const std::string& path);

}  // namespace cnnbench
