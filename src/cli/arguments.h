#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"

// The words of a command line, before anything is known of the flags that they name.
namespace cnnbench {

// A command line that cannot be parsed. It is reported in Abseil's words, as the original does.
class FlagSyntaxError : public UserError {
 public:
  using UserError::UserError;
};

// "--name=value", "-name=value", "--name" or "-name".
struct Argument {
  explicit Argument(std::string_view text);

  // The value of a flag that needs one: after its "=", or else the next word, to which `index` then moves.
  std::string take_value(std::span<const std::string> words, size_t& index) const;

  bool is_flag;
  std::string name;
  std::optional<std::string> value;
};

struct ExpandedWords {
  std::vector<std::string> words;  // With the lines of each flag file in place of its --flagfile.
  std::vector<std::filesystem::path> flag_files;
};
ExpandedWords expand_flag_files(std::span<const std::string> words);

// A shell expands "~/run", but not "--train_dir=~/run" and no line of a flag file.
std::string expand_home(const std::string& path);

}  // namespace cnnbench
