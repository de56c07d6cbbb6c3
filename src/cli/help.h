#pragma once

#include <span>
#include <string>

namespace cnnbench {

// Examples, commands and the flags that work. `full` adds all other flags.
std::string help_text(bool full);

// docs/flags.md.
std::string flag_reference();

// For bash and zsh: commands, flags, their choices and models, and else files.
std::string completion_script(std::span<const std::string_view> commands);

}  // namespace cnnbench
