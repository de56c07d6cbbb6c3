#pragma once

#include <string>

namespace cnnbench {

// Examples, commands and the flags that work. `full` adds all other flags.
std::string help_text(bool full);

// docs/flags.md.
std::string flag_reference();

}  // namespace cnnbench
