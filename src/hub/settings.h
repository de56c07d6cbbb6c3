#pragma once

// Reads the variables and the token file that configure huggingface_hub, so that one set-up serves both programs.

#include <array>
#include <filesystem>
#include <string>

namespace cnnbench {

struct HubSettings {
  std::string endpoint;  // It has no slash at its end.
  std::filesystem::path cache;
  std::string token;
  bool is_offline = false;
  // How long the server may stay silent.
  int answer_seconds = 10;
  int download_seconds = 30;
};

HubSettings hub_settings();

// All ranks of a job need these variables. The token is left out, because it is a secret.
inline constexpr std::array kHubVariables{"HF_ENDPOINT",
                                          "HF_HOME",
                                          "HF_HUB_CACHE",
                                          "HF_HUB_DOWNLOAD_TIMEOUT",
                                          "HF_HUB_OFFLINE",
                                          "HF_HUB_ETAG_TIMEOUT",
                                          "HF_HUB_DISABLE_IMPLICIT_TOKEN",
                                          "HUGGINGFACE_HUB_CACHE",
                                          "TRANSFORMERS_OFFLINE"};

}  // namespace cnnbench
