#include "base/file.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <random>

#include <fcntl.h>
#include <iconv.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/host.h"
#include "base/random.h"
#include "base/text.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(FileError::Action action, const fs::path& path, int error = errno) {
  throw FileError(action, path, error);
}

fs::path cache_folder() {
  if (fs::path folder = text_in_variable("CNNBENCH_CACHE_DIR"); !folder.empty()) return folder;
  if (const fs::path folder = text_in_variable("XDG_CACHE_HOME"); !folder.empty()) return folder / "cnnbench";
  const fs::path home = text_in_variable("HOME");
  return (home.empty() ? "." : home) / ".cache/cnnbench";
}

}  // namespace

FileError::FileError(Action attempt, const fs::path& path, int error_number)
    : UserError("cannot {} {}: {}.", attempt == kRead ? "read" : "write", path.string(), std::strerror(error_number)),
      action(attempt),
      number(error_number) {}

OpenFile::~OpenFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

void OpenFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail(FileError::kWrite, path_);
    if (count > 0) bytes.remove_prefix(count);
  }
}

InputFile::InputFile(fs::path path) : OpenFile(std::move(path)) {
  descriptor_ = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor_ < 0) fail(FileError::kRead, path_);
}

int64_t InputFile::size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail(FileError::kRead, path_);
  return status.st_size;
}

int64_t InputFile::read_at(int64_t offset, std::span<char> bytes) const {
  size_t done = 0;
  while (done < bytes.size()) {
    const ssize_t count = pread(descriptor_, &bytes[done], bytes.size() - done, offset + done);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail(FileError::kRead, path_);
    if (count > 0) done += count;
  }
  return done;
}

std::string InputFile::read_start(size_t count) const {
  std::string start(count, '\0');
  start.resize(read_at(0, start));
  return start;
}

void InputFile::prefetch(int64_t offset, int64_t count) const {
  constexpr int64_t kPiece = 128 << 10;  // Linux limits a request to the device's read-ahead size. This is its default.
  for (int64_t done = 0; done < count; done += kPiece)
    posix_fadvise(descriptor_, offset + done, std::min(kPiece, count - done), POSIX_FADV_WILLNEED);
}

// Includes the time of the last status change (ctime), which no copying tool can set back.
std::string InputFile::version() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail(FileError::kRead, path_);
  return fmt::format("{} {}.{} {}.{}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                     status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

std::string InputFile::read_all(int64_t most_bytes) const {
  std::string bytes, piece(1 << 16, '\0');
  const int64_t expected = size();
  bytes.reserve(std::min(expected, most_bytes));
  while (std::max(expected, std::ssize(bytes)) <= most_bytes) {
    const ssize_t count = read(descriptor_, piece.data(), piece.size());
    if (count == 0) return bytes;
    if (count < 0 && errno != EINTR) fail(FileError::kRead, path_);
    if (count > 0) bytes.append(piece, 0, count);
  }
  throw UserError("{} is larger than the limit of {}.", path_.string(), format_bytes(most_bytes));
}

std::string to_utf8(std::string bytes, const fs::path& path) {
  const bool is_wide = is_utf16(bytes);
  std::string text(is_wide ? bytes.size() * 3 / 2 : bytes.size(), '\0');
  char *from = bytes.data(), *to = text.data();
  size_t unread = bytes.size(), room = text.size();
  iconv_t converter = iconv_open("UTF-8", is_wide ? "UTF-16" : "UTF-8");
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  if (unread > 0 || text.find('\0') != std::string::npos)
    throw UserError("{} is not UTF-8 text. Save it as UTF-8, or from a spreadsheet as 'CSV UTF-8'.", path.string());
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

int64_t most_open_files() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  return std::min<rlim_t>(setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur, 1 << 20);
}

AtomicFile::AtomicFile(const fs::path& path) : OpenFile(path) {
  std::error_code error;
  // Resolves a symbolic link, so that the rename does not replace it.
  path_ = fs::weakly_canonical(fs::absolute(path), error);
  if (!error) fs::create_directories(path_.parent_path(), error);
  if (error) fail(FileError::kWrite, path, error.value());
  if (fs::exists(path_, error) && !fs::is_regular_file(path_, error)) {
    throw UserError("cannot write {}: it is not a regular file.", path.string());
  }
  temporary_ = path_.parent_path() / fmt::format(".{}.{:08x}.tmp", path_.filename().string(), std::random_device()());
  descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail(FileError::kWrite, path);
}

AtomicFile::~AtomicFile() { unlink(temporary_.c_str()); }

void AtomicFile::remove_unfinished(const fs::path& folder, std::string_view prefix) {
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(fmt::format(".{}", prefix)) && name.ends_with(".tmp")) fs::remove(entry.path());
  }
}

void AtomicFile::commit() {
  if (fsync(descriptor_) != 0 || rename(temporary_.c_str(), path_.c_str()) != 0) fail(FileError::kWrite, path_);
  // Syncs the folder, so that the new name survives a power cut. Some file systems cannot do so, but the file is
  // complete anyway.
  if (const int folder = open(path_.parent_path().c_str(), O_RDONLY | O_CLOEXEC); folder >= 0) {
    fsync(folder);
    close(folder);
  }
}

AppendFile::AppendFile(fs::path path) : OpenFile(std::move(path)) {
  std::error_code error;
  fs::create_directories(fs::absolute(path_).parent_path(), error);
  if (error) fail(FileError::kWrite, path_, error.value());
  descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail(FileError::kWrite, path_);
}

// Some cluster file systems have no locks. Training then continues without this protection.
bool AppendFile::try_lock() { return flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; }

void write_file(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

fs::path cache_path(std::string_view kind, std::string_view key) {
  return cache_folder() / kind / fmt::format("{:016x}", stable_hash(key));
}

std::optional<std::string> read_cache(const fs::path& path) {
  try {
    return read_file(path);
  } catch (const UserError&) {
    return std::nullopt;
  }
}

void write_cache(const fs::path& path, std::string_view bytes) {
  try {
    write_file(path, bytes);
  } catch (const UserError& error) {
    notice_unwritable_cache(error.what());
  }
}

void notice_unwritable_cache(std::string_view cause) {
  static std::atomic<bool> has_noticed = false;
  if (!has_noticed.exchange(true))
    print_notice(fmt::format("{} Runs start faster with CNNBENCH_CACHE_DIR set to a writable folder.", cause));
}

}  // namespace cnnbench
