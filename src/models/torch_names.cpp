#include <algorithm>
#include <map>

#include <absl/strings/str_split.h>
#include <fmt/ranges.h>

#include "models/model.h"

// This file maps our names of models and parameters to those of torchvision and timm.
namespace cnnbench {
namespace {

// "conv3/block1/b/gamma" is in "layer2.0.bn2".
std::string resnet_module(const std::vector<std::string>& parts) {
  const bool is_conv = parts.back() == "kernel";
  if (parts.size() == 2) return is_conv ? "conv1" : "bn1";
  const auto number_after = [](const std::string& part, std::string_view word) {
    return std::stoi(part.substr(word.size()));
  };
  const std::string layer = parts[2] == "shortcut"
                                ? fmt::format("downsample.{}", is_conv ? 0 : 1)
                                : fmt::format("{}{}", is_conv ? "conv" : "bn", parts[2][0] - 'a' + 1);
  return fmt::format("layer{}.{}.{}", number_after(parts[0], "conv") - 1, number_after(parts[1], "block") - 1, layer);
}

}  // namespace

const Model* find_timm_model(std::string_view architecture) {
  const auto found = std::ranges::find_if(all_models(), [&](const Model& model) {
    return model.is_torchvision && (model.name == architecture || model.name == fmt::format("{}_torch", architecture));
  });
  return found == all_models().end() ? nullptr : &*found;
}

std::string torch_name(const Model& model, const std::string& parameter) {
  static const std::map<std::string, std::string> kLeaves{{"kernel", "weight"},
                                                          {"gamma", "weight"},
                                                          {"beta", "bias"},
                                                          {"moving_mean", "running_mean"},
                                                          {"moving_variance", "running_var"},
                                                          {"layer_scale", "gamma"}};
  std::vector<std::string> parts = absl::StrSplit(parameter, '/');
  const std::string leaf = kLeaves.contains(parts.back()) ? kLeaves.at(parts.back()) : parts.back();
  if (parts[0] == kLastLayer) return fmt::format("{}.{}", model.torch_head.empty() ? "fc" : model.torch_head, leaf);
  if (model.torch_head.empty()) return fmt::format("{}.{}", resnet_module(parts), leaf);
  parts.back() = leaf;
  return fmt::to_string(fmt::join(parts, "."));
}

}  // namespace cnnbench
