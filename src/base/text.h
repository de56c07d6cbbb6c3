#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace cnnbench {

// "812 B", "37.5 MiB", "2.71 GiB".
std::string format_bytes(int64_t bytes);

// " Did you mean PREFIXname?" for the known name nearest to a mistyped one, or nothing if none is near.
std::string did_you_mean(std::string_view typed, std::span<const std::string_view> known, std::string_view prefix = "");

}  // namespace cnnbench
