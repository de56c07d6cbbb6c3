#pragma once

// Guards a data set while it is being written, so that an interrupted write never looks complete.

#include <filesystem>
#include <optional>

#include "base/file.h"

namespace cnnbench {

// The files stay in a hidden folder until all are written, and no run opens the set while that folder exists.
class UnfinishedSet {
 public:
  // Refuses a `folder` that holds anything except the remains of an earlier attempt, which it deletes.
  explicit UnfinishedSet(std::filesystem::path folder);
  // Deletes what was written, unless finish() was called.
  ~UnfinishedSet();

  // Returns the folder to write to.
  const std::filesystem::path& path() const { return hidden_; }
  void finish();

 private:
  std::filesystem::path folder_;
  std::filesystem::path hidden_;
  std::optional<AppendFile> lock_;
  bool is_moving_ = false;
};

}  // namespace cnnbench
