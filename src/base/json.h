#pragma once

#include <string_view>

#include <nlohmann/json.hpp>

namespace cnnbench {

// For JSON from a file, which may be damaged or made to exhaust the memory. What nests too deep or has too many values
// is refused before it is parsed. A UserError's message is the cause, to follow the file's name.
nlohmann::json parse_json(std::string_view text);

}  // namespace cnnbench
