#pragma once

// Provides a sleep that a std::stop_token can interrupt.

#include <condition_variable>
#include <mutex>

namespace cnnbench {

// Returns false if a request to stop ended the sleep early.
inline bool sleep_unless_stopped(const std::stop_token& stop, double seconds) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, std::chrono::duration<double>(seconds), [] { return false; });
  return !stop.stop_requested();
}

}  // namespace cnnbench
