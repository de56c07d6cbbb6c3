#include "data/unfinished_set.h"

#include <vector>

#include <fnmatch.h>

#include "base/error.h"
#include "data/folders/picture_files.h"
#include "data/manifest.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLockFile = ".lock";

std::vector<fs::path> entries_of(const fs::path& folder) { return {fs::directory_iterator(folder), {}}; }

bool is_made_by_conversion(const fs::path& file) {
  const auto matches = [&](const char* pattern) { return fnmatch(pattern, file.filename().c_str(), 0) == 0; };
  return matches(kManifestFile) || matches("train-[0-9]*-of-*[0-9]") || matches("validation-[0-9]*-of-*[0-9]");
}

}  // namespace

UnfinishedSet::UnfinishedSet(fs::path folder) : folder_(std::move(folder)), hidden_(folder_ / kUnfinishedFolder) {
  fs::create_directories(folder_);
  const bool was_tried = fs::exists(hidden_);
  for (const fs::path& entry : entries_of(folder_)) {
    if (!is_hidden(entry) && !(was_tried && is_made_by_conversion(entry)))
      throw UserError("{} is not empty: it has {}. Choose a new folder.", folder_.string(), entry.filename().string());
  }
  if (!lock_.emplace(hidden_ / kLockFile).try_lock())
    throw UserError("another conversion is writing to {}.", folder_.string());
  for (const fs::path& entry : entries_of(folder_)) {
    if (was_tried && is_made_by_conversion(entry)) fs::remove(entry);
  }
  for (const fs::path& entry : entries_of(hidden_)) {
    if (entry.filename() != kLockFile) fs::remove(entry);
  }
}

UnfinishedSet::~UnfinishedSet() {
  lock_.reset();
  if (std::error_code ignored; !is_moving_) fs::remove_all(hidden_, ignored);
}

void UnfinishedSet::finish() {
  is_moving_ = true;
  for (const fs::path& entry : entries_of(hidden_)) {
    if (is_made_by_conversion(entry)) fs::rename(entry, folder_ / entry.filename());
  }
  lock_.reset();  // NFS cannot remove a folder that has an open file.
  fs::remove_all(hidden_);
}

}  // namespace cnnbench
