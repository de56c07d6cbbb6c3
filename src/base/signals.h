#pragma once

#include <exception>

namespace cnnbench {

// From now on SIGINT and SIGTERM do not end the process, but wait for throw_if_interrupted.
void defer_signals();

// Ends the program with status 128 + signal.
struct Interrupted : std::exception {
  explicit Interrupted(int number) : signal(number) {}
  int signal;
};

void throw_if_interrupted();

}  // namespace cnnbench
