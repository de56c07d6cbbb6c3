#pragma once

#include <span>
#include <string>

// One file for each. `arguments` are the words after the command's name. Faults are exceptions.
namespace cnnbench {

using Arguments = std::span<const std::string>;

void run_command(Arguments arguments);
void models_command(Arguments arguments);
void export_command(Arguments arguments);

}  // namespace cnnbench
