#include "hub/cache.h"

#include <thread>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include "hub/blob_hash.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

bool has_content(const fs::path& path, const std::string& hash) {
  if (std::error_code absent; !fs::is_regular_file(path, absent)) return false;
  const InputFile file(path);
  BlobHash actual(BlobHash::kind_of(hash), file.size());
  std::string piece(1 << 20, '\0');
  for (int64_t offset = 0; offset < file.size(); offset += std::ssize(piece))
    actual.add(std::string_view(piece).substr(0, file.read_at(offset, piece)));
  return actual.finish() == hash;
}

void wait_for_lock(AppendFile& lock, const std::string& file) {
  constexpr int kTriesBeforeNotice = 40;
  for (int tries = 0; !lock.try_lock(); ++tries) {
    if (tries == kTriesBeforeNotice) print_notice(fmt::format("waiting for another process that downloads {}.", file));
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

// Some cluster file systems lock only within a host. Another host may then finish first, and delete our temporary file.
void fill_blob(const fs::path& blob, absl::FunctionRef<void(AtomicFile&)> fill) try {
  AtomicFile file(blob);
  fill(file);
  file.commit();
  AtomicFile::remove_unfinished(blob.parent_path(), blob.filename().native());
} catch (const FileError&) {
  if (!has_content(blob, blob.filename())) throw;
}

void link_to_blob(const fs::path& link, const fs::path& blob) {
  std::error_code error;
  fs::create_directories(link.parent_path(), error);
  fs::remove(link, error);
  fs::create_symlink(blob.lexically_relative(link.parent_path()), link, error);
  // On a file system without links, the snapshot holds the content itself.
  if (error && error != std::errc::file_exists) fs::rename(blob, link, error);
  if (error && error != std::errc::file_exists) throw FileError(FileError::kWrite, link, error.value());
}

}  // namespace

HubCache::HubCache(const fs::path& root, const std::string& model)
    : folder_(root / ("models--" + absl::StrReplaceAll(model, {{"/", "--"}}))),
      locks_(root / ".locks" / folder_.filename()) {}

std::optional<std::string> HubCache::commit_of(const std::string& revision) const {
  if (is_git_hash(revision)) return revision;
  std::string commit = read_cache(folder_ / "refs" / revision).value_or("");
  absl::StripAsciiWhitespace(&commit);
  return is_git_hash(commit) ? std::optional(commit) : std::nullopt;
}

void HubCache::set_commit(const std::string& revision, const std::string& commit) const {
  if (!is_git_hash(revision) && commit_of(revision) != commit) write_file(folder_ / "refs" / revision, commit);
}

std::optional<fs::path> HubCache::find(const std::string& commit, const std::string& file) const {
  const fs::path path = folder_ / "snapshots" / commit / file;
  std::error_code error;
  // A copy of the cache may have files in place of links, and their hashes are not known.
  const std::string hash = fs::read_symlink(path, error).filename();
  const bool is_usable = is_blob_hash(hash) ? has_content(path, hash) : fs::is_regular_file(path, error);
  return is_usable ? std::optional(path) : std::nullopt;
}

fs::path HubCache::add(const std::string& commit, const std::string& file, const std::string& hash,
                       absl::FunctionRef<void(AtomicFile&)> fill) const {
  fs::path link = folder_ / "snapshots" / commit / file;
  if (has_content(link, hash)) return link;  // This needs no lock, so a read-only cache works.
  AppendFile lock(locks_ / (hash + ".lock"));
  wait_for_lock(lock, file);
  if (has_content(link, hash)) return link;
  const fs::path blob = folder_ / "blobs" / hash;
  if (!has_content(blob, hash)) fill_blob(blob, fill);
  if (std::error_code absent; !fs::equivalent(link, blob, absent)) link_to_blob(link, blob);
  return link;
}

}  // namespace cnnbench
