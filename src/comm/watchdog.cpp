#include "comm/watchdog.h"

#include <fmt/format.h>

#include "base/sleep.h"

namespace cnnbench {

Watchdog::Watchdog(Timeouts timeouts, const std::vector<std::string>& names,
                   std::function<void(const std::string&)> on_fault)
    : timeouts_(timeouts) {
  for (const std::string& name : names) peers_.push_back({name});
  thread_ = std::jthread([this, on_fault = std::move(on_fault)](const std::stop_token& stop) {
    while (sleep_unless_stopped(stop, timeouts_.beat_seconds())) {
      if (const std::string fault = count_beat(); !fault.empty()) return on_fault(fault);
    }
  });
}

void Watchdog::heard(int peer) {
  const std::scoped_lock lock(mutex_);
  peers_[peer].silent_beats = 0;
  peers_[peer].has_answered = true;
}

void Watchdog::note_failed_call(int peer, std::string reason) {
  const std::scoped_lock lock(mutex_);
  peers_[peer].last_failure = std::move(reason);
}

void Watchdog::dismiss(int peer) {
  const std::scoped_lock lock(mutex_);
  peers_[peer].is_dismissed = true;
}

std::string Watchdog::count_beat() {
  const std::scoped_lock lock(mutex_);
  for (Peer& peer : peers_) {
    if (peer.is_dismissed || ++peer.silent_beats * timeouts_.beat_seconds() < timeouts_.silence_seconds()) continue;
    return fmt::format(
        "{} {} (--peer_timeout_secs={}).{}", peer.name,
        peer.has_answered ? "has stopped answering: it is frozen or cut off"
                          : "has not joined: it did not start or cannot be reached",
        timeouts_.timeout_seconds,
        peer.has_answered || peer.last_failure.empty() ? "" : " The last try gave: " + peer.last_failure);
  }
  return "";
}

}  // namespace cnnbench
