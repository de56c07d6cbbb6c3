#pragma once

// Runs another program as a child process and collects its output.

#include <span>
#include <string>

namespace cnnbench {

struct ChildOutcome {
  std::string output;   // stdout and stderr together.
  std::string failure;  // How it ended, as in "it crashed (Killed)". Empty for status 0.
};

// Runs a program and waits for it. As in a shell, `words` may start with NAME=value. A deferred signal is forwarded as
// SIGTERM, and the child never outlives this process.
ChildOutcome run_child(std::span<const std::string> words);

// Forks, and returns as fork() does. The child gets `death_signal` when its parent ends. If `pipe_ends` is given, a
// pipe is opened there first.
int fork_child(int death_signal, int* pipe_ends = nullptr);

// Replaces this process with a program that has no input and writes to `out` and `err`. It returns only if that fails.
void exec_program(std::span<std::string> words, int out, int err);

bool is_assignment(std::string_view word);

// `status` comes from waitpid.
std::string describe_end(int status);

std::string own_executable();

}  // namespace cnnbench
