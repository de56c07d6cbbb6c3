#pragma once

#include <optional>

#include "cli/flags.h"

// Flags whose values have units. Each gives nothing if the flag is unset.
namespace cnnbench {

// "90s", "1h30m", "20us". A bare number is in seconds, if `allows_bare`.
std::optional<double> seconds_in(const Flags& flags, std::string_view name, bool allows_bare = true);
// "25Gbit", "25Gb/s", "25Gbps", "3GB/s".
std::optional<double> bytes_per_second_in(const Flags& flags, std::string_view name);

}  // namespace cnnbench
