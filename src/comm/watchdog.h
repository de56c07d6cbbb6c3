#pragma once

// Detects peers that have stopped sending heartbeats.

#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace cnnbench {

// A separate thread sends each peer's heartbeats, so a slow step does not count as a fault.
struct Timeouts {
  double timeout_seconds;  // Every process must have ended within this time.

  double beat_seconds() const { return std::min(timeout_seconds / 20, 0.5); }
  // The rest of the timeout lets the news of a failure reach all peers.
  double silence_seconds() const { return timeout_seconds - 8 * beat_seconds(); }
};

// Calls `on_fault` with a sentence that names the first peer to be silent for too long.
class Watchdog {
 public:
  Watchdog(Timeouts timeouts, const std::vector<std::string>& names, std::function<void(const std::string&)> on_fault);

  void heard(int peer);
  // Keeps the reason for the error message, in case the peer never answers.
  void note_failed_call(int peer, std::string reason);
  void dismiss(int peer);

 private:
  struct Peer {
    std::string name;
    std::string last_failure;
    int silent_beats = 0;  // Counted in our own beats, so that a job that was paused as a whole can continue.
    bool has_answered = false;
    bool is_dismissed = false;
  };

  std::string count_beat();

  Timeouts timeouts_;
  std::mutex mutex_;
  std::vector<Peer> peers_;
  std::jthread thread_;
};

}  // namespace cnnbench
