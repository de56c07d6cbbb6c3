#include "base/text.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

namespace cnnbench {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replace = diagonal + (absl::ascii_tolower(letter) == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replace, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string format_bytes(int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double amount = bytes / 1024.0;
  size_t unit = 0;
  for (; amount >= 1024; ++unit) amount /= 1024;
  return fmt::format("{:.{}f} {}", amount, amount < 10 ? 2 : 1, kUnits[unit]);
}

std::string format_duration(double seconds) {
  if (seconds < 120) return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 1 : 0);
  return seconds < 7200 ? fmt::format("{:.1f} min", seconds / 60) : fmt::format("{:.1f} h", seconds / 3600);
}

std::string count_of(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string shell_line(std::span<const std::string> words) {
  const auto is_plain = [](char letter) {
    return absl::ascii_isalnum(letter) || std::string_view("%+,-./:=@_").find(letter) != std::string_view::npos;
  };
  std::string line;
  for (const std::string& word : words) {
    if (!line.empty()) line += ' ';
    const size_t odd = std::ranges::find_if_not(word, is_plain) - word.begin(), equals = word.find('=');
    const size_t bare = odd == word.size() ? odd : equals < odd ? equals + 1 : 0;
    line += word.substr(0, bare);
    if (bare < word.size() || word.empty())
      line += "'" + absl::StrReplaceAll(word.substr(bare), {{"'", R"('\'')"}}) + "'";
  }
  return line;
}

std::string printable(std::string text) {
  std::ranges::replace_if(text, absl::ascii_iscntrl, ' ');
  return text;
}

std::string csv_cell(std::string text, bool is_number) {
  const std::string_view start = absl::StripLeadingAsciiWhitespace(text);
  if (!is_number && start.find_first_of("=+-@") == 0) text.insert(0, "'");
  if (text.find_first_of("\",;\t\r\n") == std::string::npos) return text;
  return '"' + absl::StrReplaceAll(text, {{"\"", "\"\""}}) + '"';
}

std::string did_you_mean(std::string_view typed, std::span<const std::string_view> known, std::string_view prefix) {
  std::string_view nearest;
  size_t least = std::max<size_t>(2, typed.size() / 3) + 1;
  for (const std::string_view name : known) {
    const bool abbreviated = typed.size() >= 3 && name.starts_with(typed);
    const size_t distance = std::min(edit_distance(typed, name), abbreviated ? 2 : least);
    if (distance < least) nearest = name, least = distance;
  }
  return nearest.empty() ? "" : fmt::format(" Did you mean {}{}?", prefix, nearest);
}

}  // namespace cnnbench
