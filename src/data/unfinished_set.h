#pragma once

#include <filesystem>
#include <optional>

#include "base/file.h"

namespace cnnbench {

// A data set that is being written. Its files lie in a hidden folder until all are there, and no run opens the set
// while that folder exists. So however the process ends, nothing is left that looks complete.
class UnfinishedSet {
 public:
  // Refuses a `folder` that holds anything but the remains of an earlier try, which it clears away.
  explicit UnfinishedSet(std::filesystem::path folder);
  UnfinishedSet(const UnfinishedSet&) = delete;
  UnfinishedSet& operator=(const UnfinishedSet&) = delete;
  // Without finish(), it takes away what was written.
  ~UnfinishedSet();

  // Where to write.
  const std::filesystem::path& path() const { return hidden_; }
  void finish();

 private:
  std::filesystem::path folder_;
  std::filesystem::path hidden_;
  std::optional<AppendFile> lock_;
  bool is_moving_ = false;
};

}  // namespace cnnbench
