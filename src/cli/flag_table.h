#pragma once

// Every flag is declared once, in a table. The table drives parsing, the help, docs/flags.md and the record's "config".

#include <limits>
#include <ranges>
#include <span>
#include <string_view>
#include <vector>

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

// How far a flag's value reaches. Each includes the one before it.
enum class Reach {
  kProcess,  // Each process may have its own, as for paths and threads.
  kJob,      // It decides the weights, or how often processes call each other. So all of them must agree on it.
  kTask,     // It also decides what the weights mean, or which examples they have seen. So checkpoints store it.
};

enum class Support {
  kWorks,
  kOtherCommands,  // A run refuses it.
  kAlias,          // An older name. Its help is the present one.
  kIdle,           // Parsed and checked, named in a notice, and of no effect.
  kNoOutput,       // The same, and the notice adds that no file is written.
  kRefused,        // Anything but the default is an error. Its help is the reason.
};

struct Flag {
  std::string_view name;
  FlagType type;
  const char* default_text;  // Null for unset.
  std::string_view help;
  Reach reach = Reach::kProcess;
  Support support = Support::kWorks;  // Its group sets this.
};

struct FlagGroup {
  FlagGroup(std::string_view name, Support support, std::vector<Flag> members)
      : title(name), flags(std::move(members)) {
    for (Flag& flag : flags) flag.support = support;
  }

  std::string_view title;
  std::vector<Flag> flags;
};

std::span<const FlagGroup> flag_groups();
inline auto all_flags() { return flag_groups() | std::views::transform(&FlagGroup::flags) | std::views::join; }

}  // namespace cnnbench
