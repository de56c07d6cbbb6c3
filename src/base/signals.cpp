#include "base/signals.h"

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace cnnbench {
namespace {

std::atomic<int> received = 0;

}  // namespace

void defer_signals() {
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int number) { received = number; });
  std::signal(SIGUSR1, [](int) { received = SIGTERM; });
}

void stop_deferring_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1}) std::signal(signal, SIG_DFL);
}

int pending_signal() { return received; }

void throw_if_interrupted() {
  if (received != 0) throw Interrupted(received);
}

}  // namespace cnnbench
