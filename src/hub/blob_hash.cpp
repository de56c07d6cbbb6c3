#include "hub/blob_hash.h"

#include <vector>

#include <fmt/ranges.h>
#include <openssl/evp.h>

#include "base/error.h"

namespace cnnbench {
namespace {

bool is_hex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace

bool is_git_hash(std::string_view text) { return is_hex(text, 40); }

bool is_blob_hash(std::string_view text) { return is_git_hash(text) || is_hex(text, 64); }

BlobHash::BlobHash(Kind kind, int64_t size) : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  if (!context_ || EVP_DigestInit(context_.get(), kind == Kind::kGit ? EVP_sha1() : EVP_sha256()) != 1)
    throw UserError("OpenSSL offers no SHA-1 or SHA-256 here, so a download cannot be verified.");
  if (kind == Kind::kGit) add(fmt::format("blob {}{}", size, '\0'));
}

void BlobHash::add(std::string_view piece) { EVP_DigestUpdate(context_.get(), piece.data(), piece.size()); }

std::string BlobHash::finish() {
  std::vector<unsigned char> digest(EVP_MD_CTX_get_size(context_.get()));
  EVP_DigestFinal(context_.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace cnnbench
