#pragma once

// Gives access to one file of a data set. If the file is compressed, its examples are read from a copy in the cache.

#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>

#include <absl/functional/function_ref.h>

#include "base/file.h"

namespace cnnbench {

// Writes a copy of a file in which examples can be found by their offsets.
using Unpack = std::function<void(const InputFile& packed, AtomicFile& copy)>;

// Describes how the shards of one format are opened and indexed.
struct ShardFormat {
  // Holds all that an index or a copy depends on, besides the file.
  std::string key;
  // Returns nothing if the file can be read in place.
  std::function<Unpack(const InputFile&)> unpack_for;
  // Appends an entry to `index` for each example. `plain` is the copy, if there is one. Damage is a UserError.
  std::function<void(const std::filesystem::path& path, const InputFile& plain, std::string& index)> scan;
  size_t entry_bytes;
};

class Shard {
 public:
  // Opening a file is slow on a cluster's storage, but a process may keep only so many open.
  Shard(std::filesystem::path path, const ShardFormat& format, bool stays_open);

  const std::filesystem::path& path() const { return path_; }
  const std::string& version() const { return version_; }

  // An earlier copy that was cut between two examples would look undamaged, so this makes a new one.
  std::shared_ptr<const InputFile> open_for_scan() const;
  // If `use` throws a UserError on a copy that an earlier run left, the copy is made again for a second try.
  void read(absl::FunctionRef<void(const InputFile&)> use) const;
  void prefetch(int64_t offset, int64_t count) const;

 private:
  std::shared_ptr<const InputFile> open() const;
  // Does nothing if the shard is read in place, or if this process made the copy.
  void refresh_copy() const;

  std::filesystem::path path_;
  bool stays_open_;
  std::string version_;
  Unpack unpack_;
  std::filesystem::path plain_path_;

  mutable std::mutex mutex_;
  mutable std::shared_ptr<const InputFile> file_;  // Null if it is opened for each use.
  mutable bool is_fresh_ = true;
};

}  // namespace cnnbench
