#pragma once

// Formats sizes, durations, counts and command lines for messages.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace cnnbench {

// "812 B", "37.5 MiB", "2.71 GiB".
std::string format_bytes(int64_t bytes);

// "45 s", "12.5 min", "2.0 h".
std::string format_duration(double seconds);

// "1 run", "5 runs".
std::string count_of(int64_t count, std::string_view noun);

// Returns a line that a POSIX shell splits into exactly these words. Leading NAME=value words still set variables.
std::string shell_line(std::span<const std::string> words);

// Puts the text on one line, and removes terminal control characters.
std::string printable(std::string text);

// Adds quotes where CSV needs them. Text that a spreadsheet would take for a formula gets an apostrophe before it.
std::string csv_cell(std::string text, bool is_number = false);

// Returns " Did you mean PREFIXname?" with the known name nearest to a mistyped one, or nothing if none is near.
std::string did_you_mean(std::string_view typed, std::span<const std::string_view> known, std::string_view prefix = "");

}  // namespace cnnbench
