#include "data/picture_files.h"

#include <algorithm>
#include <array>

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include "base/error.h"
#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "data/picture.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

bool has_extension(const fs::path& file, std::initializer_list<std::string_view> extensions) {
  return std::ranges::count(extensions, absl::AsciiStrToLower(file.extension().native())) > 0;
}

void add_pictures(const fs::path& folder, std::set<fs::path>& visited, std::vector<std::string>& pictures) {
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (is_picture(entry)) {
      pictures.push_back(entry.path());
    } else if (entry.is_directory() && !is_hidden(entry.path()) && visited.insert(fs::canonical(entry.path())).second) {
      add_pictures(entry.path(), visited, pictures);
    }
  }
}

}  // namespace

bool is_hidden(const fs::path& path) {
  constexpr std::string_view kLitter[] = {"__MACOSX",   "@eaDir",       "#recycle",
                                          "lost+found", "$RECYCLE.BIN", "System Volume Information"};
  const std::string name = path.filename();
  return name.starts_with('.') || std::ranges::count(kLitter, name) > 0;
}

bool has_picture_extension(const fs::path& file) {
  return has_extension(
      file, {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".heic", ".avif"});
}

bool is_picture(const fs::directory_entry& entry) {
  if (is_hidden(entry.path()) || entry.is_directory() || entry.is_other()) return false;
  if (has_picture_extension(entry.path())) return true;
  return entry.is_regular_file() && has_picture_signature(InputFile(entry.path()).read_start(8));
}

std::vector<std::string> list_pictures(const fs::path& folder, std::set<fs::path> visited) {
  std::vector<std::string> pictures;
  if (visited.insert(fs::canonical(folder)).second) add_pictures(folder, visited, pictures);
  return pictures;
}

std::optional<std::string> hint_at_content(const fs::path& folder) {
  for (fs::recursive_directory_iterator it(folder, fs::directory_options::skip_permission_denied); it != end(it);
       ++it) {
    const fs::path& path = it->path();
    if (it.depth() > 0 || is_hidden(path)) it.disable_recursion_pending();
    if (is_hidden(path)) continue;
    if (has_extension(path, {".tar", ".tgz", ".zip", ".7z", ".rar"}) || path.stem().extension() == ".tar")
      return fmt::format(" Unpack {} and any archives like it, each into a folder.", path.string());
    if (has_picture_extension(path))
      return fmt::format(" Move each picture, such as {}, into a folder named for its class.", path.string());
  }
  return std::nullopt;
}

void PictureFiles::read(int64_t index, Example& example) const {
  example.label = pictures_[index].second;
  example.fault.clear();
  try {
    const InputFile file(pictures_[index].first);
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
