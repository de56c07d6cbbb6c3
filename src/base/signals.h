#pragma once

// Handles requests to stop. A process that has something to save defers them, and stops at a point of its own choice.

#include <array>
#include <csignal>
#include <exception>

namespace cnnbench {

// Terminals, schedulers and resource limits send these. SIGQUIT is left out, so that one key still ends a run at once.
inline constexpr std::array kStopSignals{SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGXCPU};

// Call it first. It lets a container's first process be stopped, and turns a limit on file size into a write error.
void set_up_signals();

// After this call, the stop signals do not end the process, but wait for throw_if_interrupted. SIGHUP stays ignored
// under nohup. SIGUSR1 counts as SIGTERM, because mpirun forwards it without killing its ranks.
void defer_signals();
void stop_deferring_signals();

// Acts as if the signal had arrived.
void request_stop(int signal);

// Ends the program with status 128 + signal.
struct Interrupted : std::exception {
  explicit Interrupted(int number) : signal(number) {}
  int signal;
};

// Returns the first signal that arrived, or 0.
int pending_signal();
// Returns how many signals have arrived.
int pending_signal_count();
void throw_if_interrupted();

}  // namespace cnnbench
