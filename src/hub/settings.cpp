#include "hub/settings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>

#include "base/file.h"
#include "base/host.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

// The second name is the one that older releases of huggingface_hub read.
std::string either_variable(const char* name, const char* older_name) {
  const std::string text = text_in_variable(name);
  return text.empty() ? text_in_variable(older_name) : text;
}

bool means_true(std::string text) {
  absl::AsciiStrToLower(&text);
  return text == "1" || text == "on" || text == "yes" || text == "true";
}

fs::path path_or(const std::string& text, const fs::path& fallback) {
  if (text.starts_with("~/")) return text_in_variable("HOME") + text.substr(1);
  return text.empty() ? fallback : fs::path(text);
}

std::string find_token(const fs::path& home) {
  if (means_true(text_in_variable("HF_HUB_DISABLE_IMPLICIT_TOKEN"))) return "";
  std::string token = either_variable("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN");
  if (token.empty()) token = read_cache(path_or(text_in_variable("HF_TOKEN_PATH"), home / "token")).value_or("");
  std::erase_if(token, [](char letter) { return !absl::ascii_isgraph(letter); });
  return token;
}

void read_seconds(const char* name, int& seconds) {
  if (int given = 0; absl::SimpleAtoi(text_in_variable(name), &given) && given > 0) seconds = given;
}

}  // namespace

HubSettings hub_settings() {
  const fs::path caches = path_or(text_in_variable("XDG_CACHE_HOME"), fs::path(text_in_variable("HOME")) / ".cache");
  const fs::path home = path_or(text_in_variable("HF_HOME"), caches / "huggingface");
  HubSettings settings{.endpoint = text_in_variable("HF_ENDPOINT"),
                       .cache = path_or(either_variable("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"), home / "hub"),
                       .token = find_token(home),
                       .is_offline = means_true(either_variable("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"))};
  while (settings.endpoint.ends_with('/')) settings.endpoint.pop_back();
  if (settings.endpoint.empty()) settings.endpoint = "https://huggingface.co";
  // libcurl would guess plain HTTP, and send the token in the clear.
  if (!absl::StrContains(settings.endpoint, "://")) settings.endpoint.insert(0, "https://");
  read_seconds("HF_HUB_ETAG_TIMEOUT", settings.answer_seconds);
  read_seconds("HF_HUB_DOWNLOAD_TIMEOUT", settings.download_seconds);
  return settings;
}

}  // namespace cnnbench
