#pragma once

#include <map>
#include <string>
#include <vector>

namespace cnnbench {

// The values of each flag. Every combination of them is a cell.
using Sweep = std::map<std::string, std::vector<std::string>, std::less<>>;

// The sweeps of a --preset, in each of which the `given` flags have won.
std::vector<Sweep> preset_sweeps(std::string_view preset, const Sweep& given);

}  // namespace cnnbench
