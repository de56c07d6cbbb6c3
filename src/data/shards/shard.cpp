#include "data/shards/shard.h"

#include <random>

#include "base/random.h"
#include "data/shards/compression.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

void write_copy(const InputFile& input, const Unpack& unpack, const fs::path& path) {
  AtomicFile copy(path);
  unpack(input, copy);
  copy.commit();
}

// Returns false if the cache has no room, or cannot be written.
bool copy_into_cache(const InputFile& input, const Unpack& unpack, const fs::path& path) try {
  std::error_code absent;
  for (const fs::path& old : fs::directory_iterator(path.parent_path(), absent)) {
    if (old != path && !old.filename().native().starts_with('.')) fs::remove(old, absent);
  }
  write_copy(input, unpack, path);
  return true;
} catch (const FileError& error) {
  if (error.action != FileError::kWrite) throw;
  notice_unwritable_cache(error.what());
  return false;
}

// The copy has no name, and lasts while it is open.
std::shared_ptr<const InputFile> copy_for_this_run(const InputFile& input, const Unpack& unpack) try {
  const fs::path path = fs::temp_directory_path() / fmt::format("cnnbench-shard-{:08x}", std::random_device()());
  write_copy(input, unpack, path);
  auto copy = std::make_shared<const InputFile>(path);
  fs::remove(path);
  return copy;
} catch (const FileError& error) {
  throw UserError(
      "{} There is no room to decompress {}. Set CNNBENCH_CACHE_DIR to a folder with more space, or decompress the "
      "shard yourself.",
      error.what(), input.path().string());
}

}  // namespace

Shard::Shard(fs::path path, const ShardFormat& format, bool stays_open)
    : path_(std::move(path)), stays_open_(stays_open), plain_path_(path_) {
  auto file = std::make_shared<const InputFile>(path_);
  version_ = file->version();
  refuse_other_packing(path_, file->read_start(32));
  unpack_ = format.unpack_for(*file);
  if (!unpack_) {
    if (stays_open) file_ = std::move(file);
    return;
  }
  plain_path_ = cache_path("inflated shards", fs::canonical(path_).native() + format.key) /
                fmt::format("{:016x}", stable_hash(version_));
  is_fresh_ = false;
  try {
    file = open();
    if (stays_open) file_ = std::move(file);
  } catch (const FileError&) {
    refresh_copy();
  }
}

void Shard::refresh_copy() const {
  const std::scoped_lock lock(mutex_);
  if (is_fresh_) return;
  const InputFile input(path_);
  if (!copy_into_cache(input, unpack_, plain_path_)) {
    file_ = copy_for_this_run(input, unpack_);
  } else if (stays_open_) {
    file_ = std::make_shared<const InputFile>(plain_path_);
  }
  is_fresh_ = true;
}

std::shared_ptr<const InputFile> Shard::open() const {
  const std::scoped_lock lock(mutex_);
  return file_ ? file_ : std::make_shared<const InputFile>(plain_path_);
}

std::shared_ptr<const InputFile> Shard::open_for_scan() const {
  refresh_copy();
  return open();
}

void Shard::read(absl::FunctionRef<void(const InputFile&)> use) const {
  try {
    return use(*open());
  } catch (const UserError&) {
    if (InputFile(path_).version() != version_)
      throw UserError("{} has changed since this run began. Start it again.", path_.string());
  }
  refresh_copy();
  use(*open());
}

void Shard::prefetch(int64_t offset, int64_t count) const try {
  open()->prefetch(offset, count);
} catch (const UserError&) {
  return;  // The read will report the error.
}

}  // namespace cnnbench
