#pragma once

// Small HTTP servers on loopback that stand in for the Hugging Face hub.

#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "support/files.h"

namespace cnnbench {

// Sets an environment variable, or unsets it, until the end of the scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::optional<std::string>& value);
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable();

 private:
  const char* name_;
  std::optional<std::string> before_;
};

// Answers one request on each connection, and keeps the requests.
class LoopbackServer {
 public:
  // Takes the request's line and headers, and returns the whole response.
  using Answer = std::function<std::string(const std::string&)>;

  explicit LoopbackServer(Answer answer);
  LoopbackServer(const LoopbackServer&) = delete;
  LoopbackServer& operator=(const LoopbackServer&) = delete;
  ~LoopbackServer() { stop(); }

  // Connections are refused afterwards.
  void stop();
  const std::string& url() const { return url_; }
  // Counts the requests that contain `text`.
  int64_t count(std::string_view text = "") const;

 private:
  void serve();

  Answer answer_;
  int socket_;
  std::string url_;
  mutable std::mutex mutex_;
  std::vector<std::string> requests_;
  std::thread thread_;
};

// Serves the model hf://owner/name. As on the real hub, weights come from a second server, after a redirect. While it
// lives, the environment points to it and to an empty cache.
class FakeHub {
 public:
  enum class Fault { kNone, kCutOff, kFlippedByte, kOverloaded };

  // Change these only while no request is under way.
  std::map<std::string, std::string> files;
  std::string commit = std::string(40, 'a');
  std::optional<std::string> etag;  // It replaces the true one.
  std::string needed_token;
  Fault fault = Fault::kNone;

  TemporaryFolder home;
  LoopbackServer storage{[this](const std::string& request) { return answer_for_storage(request); }};
  LoopbackServer server{[this](const std::string& request) { return answer_for_hub(request); }};

 private:
  std::string answer_for_hub(const std::string& request) const;
  std::string answer_for_storage(const std::string& request) const;

  ScopedVariable variables_[10]{
      {"HF_ENDPOINT", server.url()}, {"HF_HOME", home.path().string()},     {"HF_HUB_CACHE", (home / "hub").string()},
      {"HF_HUB_OFFLINE", "0"},       {"HF_HUB_DISABLE_IMPLICIT_TOKEN", {}}, {"HF_TOKEN", {}},
      {"HF_TOKEN_PATH", {}},         {"HUGGING_FACE_HUB_TOKEN", {}},        {"NO_PROXY", {}},
      {"no_proxy", "127.0.0.1"}};
};

}  // namespace cnnbench
