#include "base/json.h"

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/text.h"

namespace cnnbench {
namespace {

constexpr int64_t kMostValues = 20'000'000;  // This is more than the largest trace has.
constexpr int64_t kBytesPerValue = 128;      // The memory that a parsed value needs.

void require_within_limits(std::string_view text) {
  int64_t depth = 0, values = 0;
  bool is_in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '"') is_in_string = !is_in_string;
    if (is_in_string) {
      i += letter == '\\' ? 1 : 0;
    } else if (letter == ']' || letter == '}') {
      --depth;
    } else if (letter == '[' || letter == '{' || letter == ',') {
      if (letter != ',' && ++depth > kMaxNesting) throw UserError("it nests more than {} deep", kMaxNesting);
      if (++values > kMostValues) throw UserError("it has more than {} million values", kMostValues / 1'000'000);
    }
  }
  constexpr int64_t kTooFewToMatter = 100'000;
  if (values > kTooFewToMatter && values * kBytesPerValue > available_memory_bytes())
    throw UserError("it needs about {} of memory, and less is available", format_bytes(values * kBytesPerValue));
}

}  // namespace

nlohmann::json parse_json(std::string_view text) try {
  require_within_limits(text);
  return nlohmann::json::parse(text);
} catch (const nlohmann::json::parse_error& error) {
  if (error.byte >= text.size()) throw UserError("it is cut off: its JSON ends early, after {} bytes", text.size());
  throw UserError("its JSON is damaged at byte {}", error.byte);
} catch (const nlohmann::json::out_of_range&) {
  throw UserError("it has a number that is too large");
}

}  // namespace cnnbench
