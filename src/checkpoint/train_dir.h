#pragma once

// This file manages the --train_dir folder. It holds the checkpoints, named model.ckpt-<step>.safetensors, and a file
// named `checkpoint` that lists them.

#include <filesystem>
#include <memory>

#include "base/file.h"
#include "checkpoint/checkpoint.h"

namespace cnnbench {

// Lists the checkpoints, newest first. `place` is either a folder, which need not exist, or the path of one checkpoint,
// with or without its extension.
std::vector<std::filesystem::path> list_checkpoints(const std::filesystem::path& place);

// Returns the newest intact checkpoint, and prints a notice for each newer one that is damaged. Returns null if there
// are no checkpoints, and throws a UserError if all are damaged.
std::unique_ptr<Checkpoint> newest_checkpoint(const std::filesystem::path& place);

// Returns the checkpoint to evaluate, export or classify with. That is the newest, unless training kept a better one in
// the folder.
std::unique_ptr<Checkpoint> best_checkpoint(const std::filesystem::path& place);

// Locks a folder, so that only one run at a time writes checkpoints to it.
class TrainDir {
 public:
  explicit TrainDir(const SaveOptions& options);

  // Throws a UserError if a checkpoint of this size could not be saved now.
  void require_space(int64_t bytes) const;
  // Renames the checkpoints that are newer than `whole`, so that they are neither overwritten nor counted. The caller
  // must know that they are damaged.
  void set_aside_after(const std::filesystem::path& whole) const;

  std::filesystem::path path_for(int64_t step) const;
  // Call this after a save. It deletes the oldest checkpoints beyond the number to keep, except that of `best_step`. It
  // lists the others in the `checkpoint` file.
  void tidy(int64_t best_step) const;

 private:
  std::filesystem::path folder_;
  int64_t keep_;
  AppendFile lock_;
};

}  // namespace cnnbench
