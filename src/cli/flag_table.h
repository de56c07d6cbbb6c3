#pragma once

#include <limits>
#include <span>
#include <string_view>
#include <vector>

// Every flag, declared once. The table drives parsing, the help, docs/flags.md and the record's "config".
namespace cnnbench {

struct FlagType {
  enum class Kind { kBool, kInt, kFloat, kString, kChoice, kList };
  // What a path is for. An input is a file or a folder. To leave a needed one empty would silently change the result.
  enum class Path { kNone, kInput, kNeededInput, kOutput, kOutputFolder };

  Kind kind;
  // Of a number.
  double least = -std::numeric_limits<double>::infinity();
  double most = std::numeric_limits<double>::infinity();
  std::string_view choices;  // "a|b|c"
  bool has_commas = false;   // In one value, so a suite must not split it.
  Path path = Path::kNone;
};

struct Flag {
  std::string_view name;
  FlagType type;
  const char* default_text;  // Null for unset.
  std::string_view help;
};

enum class Support {
  kWorks,
  kOtherCommands,  // A run refuses it.
  kAlias,          // An older name. Its help is the present one.
  kIdle,           // Parsed and checked, named in a notice, and of no effect.
  kNoOutput,       // The same, and the notice adds that no file is written.
  kRefused,        // Anything but the default is an error. Its help is the reason.
};

struct FlagGroup {
  std::string_view title;
  Support support;
  std::vector<Flag> flags;
};

std::span<const FlagGroup> flag_groups();

}  // namespace cnnbench
