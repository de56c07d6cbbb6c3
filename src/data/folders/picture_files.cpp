#include "data/folders/picture_files.h"

#include <algorithm>
#include <array>

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include "base/error.h"
#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "data/pictures/picture.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

bool has_extension(std::string_view file, std::initializer_list<std::string_view> extensions) {
  const size_t dot = file.rfind('.');
  return dot != std::string_view::npos && std::ranges::count(extensions, absl::AsciiStrToLower(file.substr(dot))) > 0;
}

}  // namespace

bool is_hidden(const fs::path& path) {
  constexpr std::string_view kLitter[] = {"__MACOSX",   "@eaDir",       "#recycle",
                                          "lost+found", "$RECYCLE.BIN", "System Volume Information"};
  const std::string name = path.filename();
  return name.starts_with('.') || std::ranges::count(kLitter, name) > 0;
}

bool has_picture_extension(std::string_view file) {
  return has_extension(file, {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp",
                              ".ppm", ".pgm", ".pbm", ".pnm", ".heic", ".heif", ".avif", ".jp2", ".jxl"});
}

bool is_note(const fs::path& file) {
  return has_extension(
      file.native(), {".txt", ".md",  ".csv", ".tsv",   ".json", ".jsonl", ".xml",  ".yaml", ".yml", ".html", ".db",
                      ".ini", ".cls", ".py",  ".ipynb", ".sh",   ".log",   ".xlsx", ".aae",  ".xmp", ".lnk",  ".url"});
}

bool is_picture(const fs::directory_entry& entry) {
  if (is_hidden(entry.path()) || entry.is_directory() || entry.is_other()) return false;
  if (has_picture_extension(entry.path().native())) return true;
  if (!entry.is_regular_file() || is_note(entry.path())) return false;
  return has_picture_signature(InputFile(entry.path()).read_start(kSignatureBytes));
}

std::vector<std::string> folders_in(const fs::path& folder) {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.is_directory() && !is_hidden(entry.path())) names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

void for_each_file(const fs::path& folder, std::set<fs::path>& visited, FileVisitor visit) {
  if (!visited.insert(fs::canonical(folder)).second) return;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (is_picture(entry)) {
      visit(entry.path(), true);
    } else if (is_hidden(entry.path())) {
      continue;
    } else if (entry.is_directory()) {
      for_each_file(entry.path(), visited, visit);
    } else if (entry.path().has_extension() && !is_note(entry.path())) {
      visit(entry.path(), false);
    }
  }
}

Listing list_files(const fs::path& folder, std::set<fs::path> visited) {
  Listing listing;
  for_each_file(folder, visited, [&](const fs::path& file, bool is_a_picture) {
    (is_a_picture ? listing.pictures : listing.others).push_back(file);
  });
  return listing;
}

std::optional<fs::path> find_a_picture(const fs::path& folder) {
  constexpr int kMostEntries = 5000, kMostDepth = 8;
  fs::recursive_directory_iterator it(
      folder, fs::directory_options::follow_directory_symlink | fs::directory_options::skip_permission_denied);
  for (int seen = 0; it != end(it) && seen < kMostEntries; ++it, ++seen) {
    if (is_picture(*it)) return it->path();
    if (is_hidden(it->path()) || it.depth() == kMostDepth) it.disable_recursion_pending();
  }
  return std::nullopt;
}

bool has_loose_pictures(const fs::path& folder) {
  return std::ranges::any_of(fs::directory_iterator(folder), is_picture);
}

void read_picture_file(const std::string& path, Example& example) {
  example.fault.clear();
  try {
    const InputFile file(path);
    const int64_t size = file.size();
    if (size > kMaxReadBytes) throw UserError("it is larger than the limit of {}.", format_bytes(kMaxReadBytes));
    example.picture.resize(size);
    example.picture.resize(file.read_at(0, example.picture));
  } catch (const UserError& error) {
    const auto* refusal = dynamic_cast<const FileError*>(&error);
    constexpr std::array kShortages{ENOMEM, EMFILE, ENFILE};  // These are the host's faults, and not the file's.
    if (refusal != nullptr && std::ranges::count(kShortages, refusal->number) > 0) throw;
    example.fault = absl::StripSuffix(error.what(), ".");
  }
}

void PictureFiles::read(int64_t index, Example& example) const {
  example.label = pictures_[index].second;
  read_picture_file(pictures_[index].first, example);
}

void PictureFiles::prefetch(int64_t index) const try {
  const InputFile file(pictures_[index].first);
  if (const int64_t size = file.size(); size <= kMaxReadBytes) file.prefetch(0, size);
} catch (const UserError&) {
  return;  // The read will report the error.
}

// Uses only the names, because querying a million sizes would take minutes on a cluster's storage.
uint64_t PictureFiles::fingerprint() const {
  Random hash(0);
  for (const auto& [path, label] : pictures_)
    hash = hash / std::string_view(path).substr(path.rfind('/') + 1) / (label - pictures_[0].second);
  return hash.bits();
}

int64_t PictureFiles::stored_bytes() const {
  int64_t bytes = 0;
  for (const auto& [path, label] : pictures_) {
    std::error_code error;
    if (const uintmax_t size = fs::file_size(path, error); !error) bytes += size;
  }
  return bytes;
}

}  // namespace cnnbench
