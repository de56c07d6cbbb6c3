#include "support/fake_hub.h"

#include <algorithm>
#include <array>

#include <absl/strings/match.h>
#include <arpa/inet.h>
#include <re2/re2.h>
#include <sys/socket.h>
#include <unistd.h>

#include "hub/blob_hash.h"

namespace cnnbench {
namespace {

void put_variable(const char* name, const std::optional<std::string>& value) {
  value ? setenv(name, value->c_str(), 1) : unsetenv(name);
}

std::string http_response(const std::string& request, int status, const std::string& headers,
                          const std::string& body = "") {
  return fmt::format("HTTP/1.1 {} Status\r\nConnection: close\r\nContent-Length: {}\r\n{}\r\n{}", status, body.size(),
                     headers, request.starts_with("HEAD") ? std::string_view() : body);
}

std::string blob_hash_of(BlobHash::Kind kind, const std::string& content) {
  BlobHash hash(kind, std::ssize(content));
  hash.add(content);
  return hash.finish();
}

}  // namespace

ScopedVariable::ScopedVariable(const char* name, const std::optional<std::string>& value) : name_(name) {
  if (const char* before = std::getenv(name)) before_ = before;
  put_variable(name, value);
}

ScopedVariable::~ScopedVariable() { put_variable(name_, before_); }

LoopbackServer::LoopbackServer(Answer answer)
    : answer_(std::move(answer)), socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof(address);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(socket_, generic, size) != 0 || listen(socket_, 64) != 0 || getsockname(socket_, generic, &size) != 0)
    throw std::runtime_error("cannot listen on loopback");
  url_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
  thread_ = std::thread([this] { serve(); });
}

void LoopbackServer::stop() {
  if (!thread_.joinable()) return;
  shutdown(socket_, SHUT_RDWR);
  thread_.join();
  close(socket_);
}

int64_t LoopbackServer::count(std::string_view text) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::count_if(requests_, [&](const std::string& request) { return absl::StrContains(request, text); });
}

void LoopbackServer::serve() {
  while (true) {
    const int client = accept4(socket_, nullptr, nullptr, SOCK_CLOEXEC);
    if (client < 0 && errno == EINTR) continue;
    if (client < 0) return;
    std::string request;
    for (std::array<char, 4096> piece{}; !request.ends_with("\r\n\r\n");) {
      const ssize_t received = read(client, piece.data(), piece.size());
      if (received <= 0) break;
      request.append(piece.data(), received);
    }
    {
      const std::scoped_lock lock(mutex_);
      requests_.push_back(request);
    }
    const std::string response = answer_(request);
    for (size_t done = 0; done < response.size();) {
      const ssize_t sent = send(client, &response[done], response.size() - done, MSG_NOSIGNAL);
      if (sent <= 0) break;
      done += sent;
    }
    close(client);
  }
}

std::string FakeHub::answer_for_hub(const std::string& request) const {
  const auto refusal = [&](int status, const char* code) {
    return http_response(request, status, fmt::format("X-Error-Code: {}\r\n", code), "an error page");
  };
  if (fault == Fault::kOverloaded) return http_response(request, 503, "");
  std::string model, revision, file;
  RE2::PartialMatch(request, R"(/(\w+/\w+)/resolve/([^/]+)/(\S+) HTTP)", &model, &revision, &file);
  if (model == "owner/renamed")
    return http_response(request, 307, fmt::format("Location: /owner/name/resolve/{}/{}\r\n", revision, file));
  if (model != "owner/name") return refusal(401, "RepoNotFound");
  if (!needed_token.empty() && !absl::StrContains(request, "Authorization: Bearer " + needed_token + "\r\n"))
    return refusal(401, "GatedRepo");
  if (revision != "main" && revision != "refs%2Fpr%2F1" && revision != commit) return refusal(404, "RevisionNotFound");
  if (!files.contains(file)) return refusal(404, "EntryNotFound");

  const std::string& content = files.at(file);
  if (!file.ends_with(".safetensors")) {
    const std::string hash = etag.value_or(blob_hash_of(BlobHash::Kind::kGit, content));
    return http_response(request, 200, fmt::format("X-Repo-Commit: {}\r\nETag: W/\"{}\"\r\n", commit, hash), content);
  }
  return http_response(
      request, 302,
      fmt::format("X-Repo-Commit: {}\r\nX-Linked-Etag: \"{}\"\r\nX-Linked-Size: {}\r\nLocation: {}/{}\r\n", commit,
                  etag.value_or(blob_hash_of(BlobHash::Kind::kSha256, content)), content.size(), storage.url(), file),
      "moved");
}

std::string FakeHub::answer_for_storage(const std::string& request) const {
  std::string file;
  RE2::PartialMatch(request, R"(/([^/ ]+) HTTP)", &file);
  std::string response = http_response(request, 200, "ETag: \"the storage's own\"\r\n", files.at(file));
  if (fault == Fault::kCutOff) response.pop_back();
  if (fault == Fault::kFlippedByte) response.back() ^= 1;
  return response;
}

}  // namespace cnnbench
