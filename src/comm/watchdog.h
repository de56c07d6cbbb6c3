#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace cnnbench {

// Peers are judged by their heartbeats, which a thread of their own sends, so a slow step is no fault.
struct Patience {
  double timeout_seconds;  // By when every process must have ended.

  double beat_seconds() const { return std::min(timeout_seconds / 20, 0.5); }
  // What is left of the timeout is for the news to spread.
  double silence_seconds() const { return timeout_seconds - 8 * beat_seconds(); }
};

// Calls `on_fault` with a sentence that names the first peer to be silent for too long.
class Watchdog {
 public:
  Watchdog(Patience patience, const std::vector<std::string>& names, std::function<void(const std::string&)> on_fault);

  void heard(int peer);
  // For the sentence, should the peer never answer.
  void note_failed_call(int peer, std::string reason);
  void dismiss(int peer);

 private:
  struct Peer {
    std::string name;
    std::string last_failure;
    int silent_beats = 0;  // Of our own, so that a job that was paused as a whole goes on.
    bool has_answered = false;
    bool is_dismissed = false;
  };

  std::string count_beat();

  Patience patience_;
  std::mutex mutex_;
  std::vector<Peer> peers_;
  std::jthread thread_;
};

}  // namespace cnnbench
