#pragma once

// The hub names a file's content by a hash: SHA-256 for a large file, and git's SHA-1 for a small one. This file checks
// content against such a name.

#include <cstdint>
#include <memory>
#include <string>

struct evp_md_ctx_st;

namespace cnnbench {

// Text from a server may become part of a path only if it passes one of these.
bool is_git_hash(std::string_view text);
bool is_blob_hash(std::string_view text);

class BlobHash {
 public:
  enum class Kind { kGit, kSha256 };
  static Kind kind_of(std::string_view hash) { return is_git_hash(hash) ? Kind::kGit : Kind::kSha256; }

  BlobHash(Kind kind, int64_t size);

  void add(std::string_view piece);
  // Returns the hash in hex digits. Call it once.
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace cnnbench
