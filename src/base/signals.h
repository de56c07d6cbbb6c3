#pragma once

#include <exception>

namespace cnnbench {

// From now on SIGINT and SIGTERM do not end the process, but wait for throw_if_interrupted. SIGUSR1 counts as
// SIGTERM, as it is the one that mpirun hands on without killing its ranks.
void defer_signals();
void stop_deferring_signals();

// Ends the program with status 128 + signal.
struct Interrupted : std::exception {
  explicit Interrupted(int number) : signal(number) {}
  int signal;
};

// 0 if none has come.
int pending_signal();
void throw_if_interrupted();

}  // namespace cnnbench
