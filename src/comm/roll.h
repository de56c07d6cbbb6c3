#pragma once

#include <filesystem>
#include <optional>

#include "base/stopwatch.h"
#include "comm/watchdog.h"

namespace cnnbench {

// Keeps processes in step through a folder that all of them see. Unlike a Team, it goes on without those that die or
// never start. They pass numbered points in rising order, and one that skips ahead holds up nobody at those before.
class Roll {
 public:
  Roll(std::filesystem::path folder, int rank, int size, Patience patience);

  // A child process may call these in its parent's place, while the parent's heart beats for both.
  void arrive(int point) const;
  // Whether each has come this far, or has been silent for too long.
  bool is_complete(int point);
  // Arrives, and waits for that. Returns the ranks that came.
  std::vector<int> meet(int point);
  // True for just one of all that ask under this name.
  bool wins(const std::string& name) const;

  const std::filesystem::path& folder() const { return folder_; }

 private:
  struct Member {
    int point = -1;
    int64_t beat = -1;
    std::optional<Stopwatch> silence;  // Since we first saw that beat.
  };

  void look();
  void beat(const std::stop_token& stop) const;

  std::filesystem::path folder_;
  int rank_;
  Patience patience_;
  std::vector<Member> members_;
  std::optional<Stopwatch> since_look_;
  std::jthread heart_;
};

}  // namespace cnnbench
