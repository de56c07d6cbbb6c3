#pragma once

// Parses JSON from files that may be damaged or crafted to exhaust memory.

#include <string_view>

#include <nlohmann/json.hpp>

namespace cnnbench {

// Refuses text that nests too deep or has too many values, before parsing it. The message of a UserError gives only the
// cause, and the caller adds the file's name.
nlohmann::json parse_json(std::string_view text);

}  // namespace cnnbench
