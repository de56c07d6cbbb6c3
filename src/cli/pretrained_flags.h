#pragma once

// --init_weights may name a model on the hub, or a folder that timm saved. The model's config.json then supplies the
// flags that were not given.

#include <array>

#include "cli/flags.h"
#include "config/config.h"

namespace cnnbench {

// These flags adjust the torchvision preprocessor, and no other.
inline constexpr std::array kTorchvisionFlags{"interpolation", "crop_fraction", "crop_mode", "mean", "std"};
inline bool asks_for_other_preprocessor(const Flags& flags) {
  return flags.given.contains("input_preprocessor") && flags.text("input_preprocessor") != "torchvision";
}

// Sets the config's init_weights to a file, and downloads it if it must. A run that has a checkpoint in --train_dir
// needs neither the weights nor the network.
void configure_init_weights(Flags& flags, Config& config);

}  // namespace cnnbench
