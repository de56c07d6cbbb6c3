#pragma once

// Reads the config.json that timm saves beside a model's weights. What the file leaves out has timm's default.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace cnnbench {

inline constexpr const char* kTimmConfigFile = "config.json";
inline constexpr const char* kTimmWeightsFile = "model.safetensors";

struct TimmConfig {
  std::string architecture;
  int64_t classes = 1000;                // It is 0 for a model without a head.
  std::vector<std::string> label_names;  // One name for each output, or none.
  std::vector<std::string> changes;      // Arguments that make the model differ from its architecture, as name=value.

  std::optional<int64_t> image_size;
  std::string interpolation = "bicubic";
  std::string crop_mode = "center";
  double crop_fraction = 0.875;
  std::vector<double> mean{0.485, 0.456, 0.406};
  std::vector<double> deviation{0.229, 0.224, 0.225};
};

// Throws a UserError that names the file and what is wrong with it.
TimmConfig read_timm_config(const std::filesystem::path& path);

}  // namespace cnnbench
