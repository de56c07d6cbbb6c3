#pragma once

// A FileBarrier synchronises processes through a shared folder. Unlike a Team, it continues without the processes that
// die or never start.

#include <filesystem>
#include <optional>

#include "base/stopwatch.h"
#include "comm/watchdog.h"

namespace cnnbench {

// Processes pass numbered points in ascending order. A process that skips ahead counts as having passed the earlier
// ones.
class FileBarrier {
 public:
  FileBarrier(std::filesystem::path folder, int rank, int size, Timeouts timeouts);

  // A child process may call these methods on behalf of its parent. The parent's heartbeat then covers both.
  void arrive(int point) const;
  // True if every process has either reached this point or been silent for longer than the timeout.
  bool is_complete(int point);
  // Arrives at the point and waits until it is complete. Returns the ranks that reached it.
  std::vector<int> meet(int point);
  // Returns true for exactly one of the processes that call it with this name.
  bool wins(const std::string& name) const;

  const std::filesystem::path& folder() const { return folder_; }

 private:
  struct Member {
    int point = -1;
    int64_t beat = -1;
    std::optional<Stopwatch> silence;  // The time since we first saw that heartbeat.
  };

  void look();
  void beat(const std::stop_token& stop) const;

  std::filesystem::path folder_;
  int rank_;
  Timeouts timeouts_;
  std::vector<Member> members_;
  std::optional<Stopwatch> since_look_;
  std::jthread heart_;
};

}  // namespace cnnbench
