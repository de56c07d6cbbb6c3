#pragma once

#include <span>
#include <string>

namespace cnnbench {

struct ChildOutcome {
  std::string output;   // stdout and stderr together.
  std::string failure;  // How it ended, as in "it crashed (Killed)". Empty for status 0.
};

// Runs a program to its end. As in a shell, `words` may start with NAME=value. A deferred signal is handed on as
// SIGTERM, and the child never outlives this process.
ChildOutcome run_child(std::span<const std::string> words);

bool is_assignment(std::string_view word);

// From the status that waitpid gives.
std::string describe_end(int status);

std::string own_executable();

}  // namespace cnnbench
