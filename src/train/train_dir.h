#pragma once

#include <filesystem>
#include <memory>

#include "base/file.h"
#include "train/checkpoint.h"

// A folder of checkpoints, model.ckpt-<step>.safetensors, and the `checkpoint` file that lists them.
namespace cnnbench {

// Newest first. `place` is a folder, which need not exist, or names one checkpoint with or without its extension.
std::vector<std::filesystem::path> list_checkpoints(const std::filesystem::path& place);

// The newest checkpoint that is whole, with a notice for each damaged one after it. Null if there is none at all, and
// a UserError if all are damaged.
std::unique_ptr<Checkpoint> newest_checkpoint(const std::filesystem::path& place);

// The right to write checkpoints to a folder, which one run has at a time.
class TrainDir {
 public:
  explicit TrainDir(const SaveOptions& options);

  // Throws a UserError if a checkpoint of this size could not be saved now.
  void require_space(int64_t bytes) const;
  // Renames the checkpoints after `whole`, which must be damaged, so that they are neither overwritten nor counted.
  void set_aside_after(const std::filesystem::path& whole) const;

  std::filesystem::path path_for(int64_t step) const;
  // After a save: deletes the oldest checkpoints beyond the number to keep, and lists the rest.
  void tidy() const;

 private:
  std::filesystem::path folder_;
  int64_t keep_;
  AppendFile lock_;
};

}  // namespace cnnbench
