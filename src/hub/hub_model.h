#pragma once

// Downloads the files of a model on the Hugging Face hub into the cache, and verifies their sizes and hashes.

#include "hub/cache.h"
#include "hub/http.h"
#include "hub/settings.h"

namespace cnnbench {

inline bool is_hub_address(std::string_view text) { return text.starts_with("hf:/"); }

// The first file that is found fixes the commit, so all files belong together even if the branch moves.
class HubModel {
 public:
  // Throws a UserError unless `address` is hf://OWNER/NAME or hf://OWNER/NAME@REVISION.
  HubModel(const std::string& address, HubSettings settings);

  // Returns the file's path in the cache. If the hub does not deliver it, a cached copy serves, with a notice. While
  // `more_follow`, the cache's branch stays at its old commit, so an update that is cut off leaves a whole model.
  std::filesystem::path fetch(const std::string& file, bool more_follow = false);
  // Does the same without the network.
  std::optional<std::filesystem::path> find_cached(const std::string& file);

 private:
  struct Remote {
    std::string commit;
    std::string hash;
    int64_t size;
  };

  std::string url_of(const std::string& revision, const std::string& file) const;
  Remote ask_about(const std::string& file) const;
  void download(const std::string& file, const Remote& remote, AtomicFile& to) const;
  std::string explain(const HttpReply& refusal, const std::string& file) const;

  std::string address_;
  HubSettings settings_;
  std::string name_;
  std::string revision_;
  std::optional<std::string> branch_to_move_;
  HubCache cache_{settings_.cache, name_};
};

}  // namespace cnnbench
