#pragma once

// Lists ImageNet's 1,000 classes in the order of a PyTorch model's outputs, which is the order of their synset ids.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cnnbench {

inline constexpr int64_t kImageNetClasses = 1000;

// The first id is "n01440764", and its name is "tench".
const std::vector<std::string>& imagenet_synsets();
const std::vector<std::string>& imagenet_names();

// Returns the output for a folder that is named by a synset id or by a number. The first class has `first_number`.
std::optional<int64_t> imagenet_output(std::string_view folder, int64_t first_number = 0);

}  // namespace cnnbench
