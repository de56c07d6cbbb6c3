#pragma once

#include <cmath>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "results/soak.h"

// What the writers and readers of this layer's files share.
namespace cnnbench {

using Json = nlohmann::ordered_json;

// Paths need not be UTF-8. The library writes numbers that are not finite as null.
inline std::string pretty_text(const Json& json) {
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

inline Json or_null(const std::optional<double>& number) { return number ? Json(*number) : Json(); }
inline Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

// Files of earlier releases lack some keys, and numbers that are not finite are null.
template <class T>
T field(const nlohmann::json& object, const char* key, const T& absent = {}) {
  const auto found = object.find(key);
  try {
    return found == object.end() || found->is_null() ? absent : found->get<T>();
  } catch (const nlohmann::json::type_error&) {
    throw UserError("its \"{}\" cannot be of type {}", key, found->type_name());
  }
}

inline std::optional<double> optional_number(const nlohmann::json& object, const char* key) {
  const auto number = field<double>(object, key, NAN);
  return std::isnan(number) ? std::nullopt : std::optional(number);
}

inline void require_first_schema(const nlohmann::json& object) {
  if (const auto schema = field<int64_t>(object, "schema", 1); schema != 1)
    throw UserError("it has schema {}, which needs a later cnnbench", schema);
}

// Null and nothing stand for each other.
Json soak_to_json(const std::optional<SoakRecord>& soak);
std::optional<SoakRecord> soak_from_json(const nlohmann::json& object);

}  // namespace cnnbench
