#pragma once

// Finds the axes of a sweep, which are the traits in which its set-ups differ.

#include <span>

#include "report/read/setup.h"

namespace cnnbench {

// Returns the fewest traits that distinguish the set-ups. A trait that follows from others, such as a model's image
// size, is not an axis.
std::vector<std::string> find_axes(std::span<const Setup> setups);

// Returns a name such as "resnet50, batch 32, 2 devices, bf16". It always has the model and the batch, if they are
// known.
std::string name_by(const Setup& setup, std::span<const std::string> axes);
std::string describe_trait(const std::string& key, const std::string& value);

// A family is a list of set-ups that differ along only one axis, in their order.
struct Family {
  std::string name;
  std::vector<const Setup*> members;
};
// Returns only the families with several members.
std::vector<Family> families_along(const std::string& axis, std::span<const Setup> setups,
                                   std::span<const std::string> axes);

}  // namespace cnnbench
