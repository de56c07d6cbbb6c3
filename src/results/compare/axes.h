#pragma once

#include <span>

#include "results/read/setup.h"

namespace cnnbench {

// The fewest traits that tell the set-ups apart. One that only follows from others, as a model's image size, is none.
std::vector<std::string> find_axes(std::span<const Setup> setups);

// "resnet50, batch 32, 2 devices, bf16". The model and the batch always show, where they are known.
std::string name_by(const Setup& setup, std::span<const std::string> axes);
std::string describe_trait(const std::string& key, const std::string& value);

// Set-ups that differ only along one axis, in their order.
struct Family {
  std::string name;
  std::vector<const Setup*> members;
};
// Only those with several members.
std::vector<Family> families_along(const std::string& axis, std::span<const Setup> setups,
                                   std::span<const std::string> axes);

}  // namespace cnnbench
