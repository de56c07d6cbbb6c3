#pragma once

// Describes each command once. The table gives its --help, and the flags that it accepts.

#include <span>
#include <string_view>
#include <vector>

namespace cnnbench {

struct CommandFlag {
  std::string_view name;
  std::string_view help;  // If it is empty, the flag table's help applies.
};

struct CommandGuide {
  std::string_view name;
  std::string_view usage;
  std::string_view summary;
  std::string_view details;
  std::vector<std::string_view> examples;
  std::string_view page;           // Of the manual.
  std::vector<CommandFlag> flags;  // A command that also takes all flags of a run lists only the main ones.
};

std::span<const CommandGuide> command_guides();

}  // namespace cnnbench
