#pragma once

// This file defines the sweeps that each --preset of 'suite' runs.

#include <map>
#include <string>
#include <vector>

namespace cnnbench {

// The values to try for each flag. Every combination of them is one cell.
using Sweep = std::map<std::string, std::vector<std::string>, std::less<>>;

// Returns the sweeps of a --preset. In each sweep, the `given` flags override the preset's values.
std::vector<Sweep> preset_sweeps(std::string_view preset, const Sweep& given);

}  // namespace cnnbench
