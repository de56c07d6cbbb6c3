#pragma once

// These functions parse flag values that have units. Each returns nullopt if the flag is unset.

#include <optional>

#include "cli/flags.h"

namespace cnnbench {

// Accepts values such as "90s", "1h30m" and "20us". If `allows_bare`, a number without a unit means seconds.
std::optional<double> seconds_in(const Flags& flags, std::string_view name, bool allows_bare = true);
// Accepts values such as "25Gbit", "25Gb/s", "25Gbps" and "3GB/s".
std::optional<double> bytes_per_second_in(const Flags& flags, std::string_view name);

}  // namespace cnnbench
