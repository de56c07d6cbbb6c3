#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"

// Files. Every failure is a UserError with the path and the system's reason.
namespace cnnbench {

// A call that the system refused.
class FileError : public UserError {
 public:
  enum Action { kRead, kWrite };

  FileError(Action attempt, const std::filesystem::path& path, int error_number);

  Action action;
  int number;  // As errno.
};

class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  const std::filesystem::path& path() const { return path_; }
  int64_t size() const;
  // Returns how many bytes were read, which is fewer than asked for only at the end of the file.
  int64_t read_at(int64_t offset, std::span<char> bytes) const;
  // To its end, which a pipe or a device need not have.
  std::string read_all(int64_t most_bytes) const;
  // Has the system start reading these bytes into its cache.
  void prefetch(int64_t offset, int64_t count) const;
  // Changes when the file is written to, or another takes its place.
  std::string version() const;

 private:
  std::filesystem::path path_;
  int descriptor_;
};

// For a record, and for a file that is read whole.
inline constexpr int64_t kMaxReadBytes = int64_t{256} << 20;
inline constexpr int kMaxNesting = 64;  // In any file.

inline std::string read_file(const std::filesystem::path& path, int64_t most_bytes = kMaxReadBytes) {
  return InputFile(path).read_all(most_bytes);
}

inline bool is_utf16(std::string_view bytes) { return bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"); }
// From UTF-8 or, with a byte-order mark, UTF-16. Returns UTF-8 without the mark. `path` is for the error.
std::string to_utf8(std::string bytes, const std::filesystem::path& path);
inline std::string read_text_file(const std::filesystem::path& path) { return to_utf8(read_file(path), path); }

// Raises the process's limit on open files as far as it may, and returns it.
int64_t most_open_files();

// A file that appears whole or not at all: it is written under another name, synced and renamed by commit().
// Missing folders are created.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  void commit();

  // For a file that is written at the end of a long run.
  static void require_writable(const std::filesystem::path& path) { const AtomicFile trial(path); }
  // Deletes what killed processes left of the files in `folder` whose names start with `prefix`.
  static void remove_unfinished(const std::filesystem::path& folder, std::string_view prefix);

 private:
  std::filesystem::path path_;
  std::filesystem::path temporary_;
  int descriptor_;
};

// Missing folders are created.
class AppendFile {
 public:
  explicit AppendFile(std::filesystem::path path);
  AppendFile(const AppendFile&) = delete;
  AppendFile& operator=(const AppendFile&) = delete;
  ~AppendFile();

  void append(std::string_view bytes);
  // False if another process holds the lock. It lasts until the file is closed, however the process ends.
  bool try_lock();

 private:
  std::filesystem::path path_;
  int descriptor_;
};

void write_file(const std::filesystem::path& path, std::string_view bytes);

template <class T>
std::string_view bytes_of(std::span<T> items) {
  return {reinterpret_cast<const char*>(items.data()), items.size_bytes()};
}

// Results that are slow to find and safe to lose go under $CNNBENCH_CACHE_DIR, else $XDG_CACHE_HOME/cnnbench, else
// ~/.cache/cnnbench. `key` holds all that the result depends on.
std::filesystem::path cache_path(std::string_view kind, std::string_view key);
std::optional<std::string> read_cache(const std::filesystem::path& path);
// A cache that cannot be written costs only time, so this gives one notice and no error.
void write_cache(const std::filesystem::path& path, std::string_view bytes);
void notice_unwritable_cache(std::string_view cause);

}  // namespace cnnbench
