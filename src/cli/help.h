#pragma once

// This file generates the help text, the flag reference and the shell completion script from the flag table.

#include <span>
#include <string>

namespace cnnbench {

// Returns examples, the commands and the flags that have an effect. `full` adds all other flags.
std::string help_text(bool full);
// Returns the help of the command that the words start with, or else the short general help.
std::string help_for(std::span<const std::string> words);

// Returns the contents of docs/flags.md.
std::string flag_reference();

// Returns a script for bash and zsh. It completes commands, flags, flag values and models, and otherwise file names.
std::string completion_script(std::span<const std::string_view> commands);

}  // namespace cnnbench
