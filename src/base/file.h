#pragma once

// Reads and writes files, including the cache. Every failure is a UserError with the path and the system's reason.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"

namespace cnnbench {

// Reports a failed system call.
class FileError : public UserError {
 public:
  enum Action { kRead, kWrite };

  FileError(Action attempt, const std::filesystem::path& path, int error_number);

  Action action;
  int number;  // The value of errno.
};

// Owns the descriptor of a file.
class OpenFile {
 public:
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  const std::filesystem::path& path() const { return path_; }

 protected:
  explicit OpenFile(std::filesystem::path path) : path_(std::move(path)) {}
  ~OpenFile();

  void write(std::string_view bytes);

  std::filesystem::path path_;
  int descriptor_ = -1;
};

class InputFile : public OpenFile {
 public:
  explicit InputFile(std::filesystem::path path);

  int64_t size() const;
  // Returns how many bytes were read, which is fewer than asked for only at the end of the file.
  int64_t read_at(int64_t offset, std::span<char> bytes) const;
  // Returns the first `count` bytes, or all of a shorter file.
  std::string read_start(size_t count) const;
  // Reads to the end. `most_bytes` is needed because a pipe or a device may have no end.
  std::string read_all(int64_t most_bytes) const;
  // Asks the system to start reading these bytes into the page cache.
  void prefetch(int64_t offset, int64_t count) const;
  // Changes when the file is modified or replaced.
  std::string version() const;
};

// Limits the size of a record, and of a file that is read whole.
inline constexpr int64_t kMaxReadBytes = int64_t{256} << 20;
inline constexpr int kMaxNesting = 64;  // Limits the nesting depth in any file.

inline std::string read_file(const std::filesystem::path& path, int64_t most_bytes = kMaxReadBytes) {
  return InputFile(path).read_all(most_bytes);
}

// A clone without Git LFS has these few lines of text in place of each large file.
inline bool is_git_lfs_pointer(std::string_view bytes) { return bytes.starts_with("version https://git-lfs"); }

inline bool is_utf16(std::string_view bytes) { return bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"); }
// Converts UTF-8, or UTF-16 with a byte-order mark, to UTF-8 without the mark. `path` is for the error message.
std::string to_utf8(std::string bytes, const std::filesystem::path& path);
inline std::string read_text_file(const std::filesystem::path& path) { return to_utf8(read_file(path), path); }

// Raises the process's limit on open files as far as it may, and returns it.
int64_t most_open_files();

// A file that appears whole or not at all: it is written under another name, synced and renamed by commit().
// Missing folders are created.
class AtomicFile : public OpenFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  ~AtomicFile();

  using OpenFile::write;
  void commit();

  // Checks early that a file can be written at the end of a long run.
  static void require_writable(const std::filesystem::path& path) { const AtomicFile trial(path); }
  // Deletes the temporary files that killed processes left in `folder` for names that start with `prefix`.
  static void remove_unfinished(const std::filesystem::path& folder, std::string_view prefix);

 private:
  std::filesystem::path temporary_;
};

// Missing folders are created.
class AppendFile : public OpenFile {
 public:
  explicit AppendFile(std::filesystem::path path);

  void append(std::string_view bytes) { write(bytes); }
  // Returns false if another process holds the lock. The lock lasts until the file is closed, however the process ends.
  bool try_lock();
};

void write_file(const std::filesystem::path& path, std::string_view bytes);

template <class T>
std::string_view bytes_of(std::span<T> items) {
  return {reinterpret_cast<const char*>(items.data()), items.size_bytes()};
}

// Results that are slow to compute and safe to lose go under $CNNBENCH_CACHE_DIR, else $XDG_CACHE_HOME/cnnbench, else
// ~/.cache/cnnbench. `key` holds everything that the result depends on.
std::filesystem::path cache_path(std::string_view kind, std::string_view key);
std::optional<std::string> read_cache(const std::filesystem::path& path);
// A cache that cannot be written costs only time, so this gives one notice and no error.
void write_cache(const std::filesystem::path& path, std::string_view bytes);
void notice_unwritable_cache(std::string_view cause);

}  // namespace cnnbench
