#pragma once

// Keeps one model's files in the layout of huggingface_hub's cache, so that each program finds the other's downloads.
//
//     models--OWNER--NAME/blobs/HASH              The content.
//     models--OWNER--NAME/snapshots/COMMIT/FILE   A link to it.
//     models--OWNER--NAME/refs/REVISION           The commit of a branch or a tag.

#include <optional>

#include <absl/functional/function_ref.h>

#include "base/file.h"

namespace cnnbench {

class HubCache {
 public:
  // `model` is OWNER/NAME.
  HubCache(const std::filesystem::path& root, const std::string& model);

  std::optional<std::string> commit_of(const std::string& revision) const;
  void set_commit(const std::string& revision, const std::string& commit) const;

  // Returns nothing if the file is missing, or does not match its hash.
  std::optional<std::filesystem::path> find(const std::string& commit, const std::string& file) const;

  // Calls `fill` unless the content is there already. If several processes add the same file, one fills it and the
  // others wait.
  std::filesystem::path add(const std::string& commit, const std::string& file, const std::string& hash,
                            absl::FunctionRef<void(AtomicFile&)> fill) const;

 private:
  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

}  // namespace cnnbench
