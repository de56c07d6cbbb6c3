#pragma once

// Keeps the user's command, so that a message can show it with the change that would make it work.

#include <string>
#include <vector>

#include "data/base/request.h"

namespace cnnbench {

// `arguments` are the words after the program's name. Call this before any thread starts.
void remember_command_line(std::vector<std::string> arguments);

// `folder` is the data folder that the command names.
std::vector<std::string> command_with(const std::filesystem::path& folder, const Remedy& remedy);

}  // namespace cnnbench
