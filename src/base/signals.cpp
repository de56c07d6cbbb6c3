#include "base/signals.h"

#include <atomic>
#include <map>
#include <mutex>

#include <unistd.h>

namespace cnnbench {
namespace {

std::atomic<int> received = 0;
std::atomic<int> received_count = 0;
std::atomic<bool> is_deferring = false;

std::mutex handlers_mutex;
std::map<int, sighandler_t> earlier_handlers;

void note(int signal) {
  int none = 0;
  received.compare_exchange_strong(none, signal);
}

void note_signal(int signal) {
  note(signal == SIGUSR1 ? SIGTERM : signal);
  ++received_count;
}

[[noreturn]] void exit_on(int signal) { _exit(128 + signal); }

// Unlike SIG_IGN, a handler is not inherited by the programs that this one starts.
void do_nothing(int /*signal*/) {}

sighandler_t handle_unless_ignored(int signal, sighandler_t handler) {
  const sighandler_t earlier = std::signal(signal, SIG_IGN);
  if (earlier != SIG_IGN) std::signal(signal, handler);
  return earlier;
}

}  // namespace

void set_up_signals() {
  std::signal(SIGXFSZ, do_nothing);
  // Linux drops the signals for which process 1 has no handler.
  if (getpid() != 1) return;
  for (const int signal : kStopSignals) handle_unless_ignored(signal, exit_on);
}

void defer_signals() {
  const std::scoped_lock lock(handlers_mutex);
  if (is_deferring.exchange(true)) return;
  for (const int signal : kStopSignals)
    earlier_handlers[signal] = (signal == SIGHUP ? handle_unless_ignored : std::signal)(signal, note_signal);
  earlier_handlers[SIGPIPE] = std::signal(SIGPIPE, do_nothing);  // The write fails, and print_out asks for the stop.
}

void stop_deferring_signals() {
  const std::scoped_lock lock(handlers_mutex);
  is_deferring = false;
  for (const auto& [signal, handler] : earlier_handlers) std::signal(signal, handler);
}

void request_stop(int signal) { is_deferring ? note(signal) : exit_on(signal); }

int pending_signal() { return received; }
int pending_signal_count() { return received_count; }

void throw_if_interrupted() {
  if (received != 0) throw Interrupted(received);
}

}  // namespace cnnbench
