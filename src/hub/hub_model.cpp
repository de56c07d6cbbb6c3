#include "hub/hub_model.h"

#include <algorithm>

#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <re2/re2.h>

#include "base/progress.h"
#include "base/text.h"
#include "hub/blob_hash.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

// Both parts become paths in the cache, so no word may start with a dot.
std::pair<std::string, std::string> split_address(const std::string& address) {
  static const RE2 kAddress(R"(hf://(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w.+-]*(?:/\w[\w.+-]*)*))?/?)");
  std::string name, revision;
  if (!RE2::FullMatch(address, kAddress, &name, &revision)) {
    throw UserError(
        "{} is not of the form hf://OWNER/NAME or hf://OWNER/NAME@REVISION, as in hf://timm/resnet18.a1_in1k.",
        address);
  }
  return {name, revision.empty() ? "main" : revision};
}

// For a large file the hub redirects to a storage server, and describes the file in headers of its own.
std::string linked_header(const HttpReply& reply, const std::string& linked, const std::string& plain) {
  return reply.header(reply.headers.contains(linked) ? linked : plain);
}

}  // namespace

HubModel::HubModel(const std::string& address, HubSettings settings)
    : address_(address),
      settings_(std::move(settings)),
      name_(split_address(address).first),
      revision_(split_address(address).second) {}

std::optional<fs::path> HubModel::find_cached(const std::string& file) {
  const std::optional<std::string> commit = cache_.commit_of(revision_);
  if (!commit) return std::nullopt;
  std::optional<fs::path> path = cache_.find(*commit, file);
  if (path) revision_ = *commit;
  return path;
}

fs::path HubModel::fetch(const std::string& file, bool more_follow) {
  if (settings_.is_offline || (is_git_hash(revision_) && !branch_to_move_)) {
    if (const auto cached = find_cached(file)) return *cached;
  }
  if (settings_.is_offline) {
    throw UserError("HF_HUB_OFFLINE is set, and {} has no intact {} of {}. Unset the variable to download it.",
                    settings_.cache.string(), file, address_);
  }

  Remote remote{};
  try {
    remote = ask_about(file);
  } catch (const UserError&) {
    const auto cached = find_cached(file);
    if (!cached) throw;
    print_notice(fmt::format("{} does not deliver {} now, so the cached copy is used.", settings_.endpoint, address_));
    return *cached;
  }
  try {
    fs::path path = cache_.add(remote.commit, file, remote.hash, [&](AtomicFile& to) { download(file, remote, to); });
    const std::string branch = std::exchange(branch_to_move_, std::nullopt).value_or(revision_);
    revision_ = remote.commit;
    if (more_follow && cache_.commit_of(branch).value_or(revision_) != revision_) {
      branch_to_move_ = branch;
    } else {
      cache_.set_commit(branch, revision_);
    }
    return path;
  } catch (const FileError& error) {
    throw UserError("{} To download into another folder, set HF_HUB_CACHE.", error.what());
  }
}

std::string HubModel::url_of(const std::string& revision, const std::string& file) const {
  return fmt::format("{}/{}/resolve/{}/{}", settings_.endpoint, name_, absl::StrReplaceAll(revision, {{"/", "%2F"}}),
                     file);
}

HubModel::Remote HubModel::ask_about(const std::string& file) const try {
  const HttpReply reply =
      http_head({url_of(revision_, file), settings_.token, settings_.answer_seconds}, "x-linked-size");
  if (reply.status >= 400) throw UserError("{}", explain(reply, file));
  const std::string etag = linked_header(reply, "x-linked-etag", "etag");
  Remote remote{reply.header("x-repo-commit"), absl::StrReplaceAll(etag, {{"W/", ""}, {"\"", ""}}), 0};
  if (!is_git_hash(remote.commit) || !is_blob_hash(remote.hash) ||
      !absl::SimpleAtoi(linked_header(reply, "x-linked-size", "content-length"), &remote.size) || remote.size < 0) {
    throw UserError(
        "{} does not answer as the hub does: it gives no valid commit, hash and size for {}. Check HF_ENDPOINT and the "
        "proxy.",
        settings_.endpoint, file);
  }
  return remote;
} catch (const NetworkError& error) {
  throw UserError(
      "cannot reach {} ({}), and the cache has no {} of {}. Check the network and https_proxy, or download the model "
      "elsewhere and give its folder.",
      settings_.endpoint, error.what(), file, address_);
}

void HubModel::download(const std::string& file, const Remote& remote, AtomicFile& to) const {
  constexpr int64_t kWorthTelling = 1 << 20;
  std::optional<Progress> progress;
  if (remote.size >= kWorthTelling) {
    print_notice(
        fmt::format("downloading {} ({}) into {}.", address_, format_bytes(remote.size), settings_.cache.string()));
    progress.emplace(file, remote.size);
  }
  const auto failure = [&](const std::string& cause) {
    return UserError("the download of {} from {} {}. Nothing of it was kept; try again.", file, address_, cause);
  };
  BlobHash hash(BlobHash::kind_of(remote.hash), remote.size);
  int64_t received = 0;
  const auto take = [&](std::string_view piece) {
    received += std::ssize(piece);
    if (received > remote.size)
      throw failure(fmt::format("is longer than the {} bytes that the hub lists", remote.size));
    hash.add(piece);
    to.write(piece);
    if (progress) progress->show(received);
  };
  try {
    const HttpReply reply = http_get({url_of(remote.commit, file), settings_.token, settings_.download_seconds}, take);
    if (reply.status != 200) throw UserError("{}", explain(reply, file));
    if (received < remote.size) throw NetworkError("the server sent no more");
  } catch (const NetworkError& error) {
    throw failure(fmt::format("was cut off after {} of {} ({})", format_bytes(received), format_bytes(remote.size),
                              error.what()));
  }
  if (hash.finish() != remote.hash) throw failure("is damaged: it does not match the hash that the hub lists");
}

std::string HubModel::explain(const HttpReply& refusal, const std::string& file) const {
  const std::string code = refusal.header("x-error-code");
  const char* token_advice =
      settings_.token.empty() ? "set HF_TOKEN" : "check that your token (HF_TOKEN) is valid for it";
  if (code == "RevisionNotFound") return fmt::format("the model {} has no revision '{}'.", name_, revision_);
  if (code == "EntryNotFound")
    return fmt::format("{} has no {}. cnnbench takes models that timm saved as safetensors.", address_, file);
  if (code == "GatedRepo")
    return fmt::format("{} is gated. Accept its terms at {}/{}, and {}.", address_, settings_.endpoint, name_,
                       token_advice);
  // The hub does not tell a stranger whether a private model exists.
  if (std::ranges::count(std::array{401, 403, 404}, refusal.status) > 0) {
    return fmt::format(
        "{} has no model {} with a {} that you may read (HTTP status {}). Check the name. If the model is private, {}.",
        settings_.endpoint, absl::StripPrefix(address_, "hf://"), file, refusal.status, token_advice);
  }
  return fmt::format("{} answered the request for {} of {} with HTTP status {}. Try again later.", settings_.endpoint,
                     file, address_, refusal.status);
}

}  // namespace cnnbench
