#pragma once

// Converts records to and from JSON. Each struct names its keys once, in an overload of list_fields(io, value), where
// `io` is a JsonWriter or a JsonReader. The keys are written in the order of that list.

#include <boost/pfr/core_name.hpp>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/lists.h"
#include "results/record.h"

namespace cnnbench {

using Json = nlohmann::ordered_json;

// Paths need not be UTF-8. The library writes numbers that are not finite as null.
inline std::string pretty_text(const Json& json) {
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

struct JsonWriter;

// T is Struct or const Struct.
template <class T, class Struct>
concept MaybeConst = std::same_as<const T, const Struct>;

template <class T>
concept HasFields = requires(JsonWriter& io, T& value) { list_fields(io, value); };

struct JsonWriter {
  Json object = Json::object();

  template <class T>
  void operator()(const char* key, const T& value, const T& /*absent*/ = {}) {
    object[key] = write(value);
  }
  void null_if_empty(const char* key, const std::string& text) { object[key] = text.empty() ? Json() : Json(text); }
  // Writes a value that is computed from other data. The reader skips it.
  void derived(const char* key, const auto& value) { object[key] = write(value); }
  // Writes the keys that `list` names as a nested object.
  void group(const char* key, auto list) {
    JsonWriter inner;
    list(inner);
    object[key] = std::move(inner.object);
  }

  static Json write(const auto& value) { return value; }
  static Json write(const HasFields auto& value) {
    JsonWriter writer;
    list_fields(writer, value);
    return std::move(writer.object);
  }
  template <HasFields T>
  static Json write(const std::vector<T>& values) {
    return vector_of(values, [](const T& value) { return write(value); });
  }
  template <class T>
  static Json write(const std::optional<T>& value) {
    return value ? write(*value) : Json();
  }
  static Json write(const Settings& settings);
};

struct JsonReader {
  const nlohmann::json& object;

  // Sets `value` to `absent` if the key is missing or null. Files of earlier releases lack some keys, and numbers that
  // are not finite are written as null.
  template <class T>
  void operator()(const char* key, T& value, const T& absent = {}) const {
    const auto found = object.find(key);
    value = absent;
    try {
      if (found != object.end() && !found->is_null()) read(*found, value);
    } catch (const nlohmann::json::type_error&) {
      throw UserError("its \"{}\" cannot be of type {}", key, found->type_name());
    }
  }
  void null_if_empty(const char* key, std::string& text) const { (*this)(key, text); }
  void derived(const char* /*key*/, const auto& /*value*/) const {}
  void group(const char* key, auto list) const {
    if (object.contains(key)) list(JsonReader{object[key]});
  }

  static void read(const nlohmann::json& json, auto& value) { json.get_to(value); }
  static void read(const nlohmann::json& json, HasFields auto& value) { list_fields(JsonReader{json}, value); }
  template <HasFields T>
  static void read(const nlohmann::json& json, std::vector<T>& values) {
    for (const nlohmann::json& element : json) read(element, values.emplace_back());
  }
  template <class T>
  static void read(const nlohmann::json& json, std::optional<T>& value) {
    read(json, value.emplace());
  }
  static void read(const nlohmann::json& json, Settings& settings);
};

template <class Io>
constexpr bool kIsReader = std::is_same_v<std::remove_cvref_t<Io>, JsonReader>;

// Returns the value of one key, or `absent` if the key is missing or null.
template <class T>
T field(const nlohmann::json& object, const char* key, const T& absent = {}) {
  T value{};
  JsonReader{object}(key, value, absent);
  return value;
}

inline void require_first_schema(const nlohmann::json& object) {
  if (const auto schema = field<int64_t>(object, "schema", 1); schema != 1)
    throw UserError("it has schema {}, which needs a later cnnbench", schema);
}

// Lists every member under its own name, in order. So renaming a member of such a struct changes the file format.
void list_by_name(auto&& io, auto& value) {
  boost::pfr::for_each_field_with_name(
      value, [&](std::string_view name, auto& member) { io(std::string(name).c_str(), member); });
}

void list_fields(auto&& io, MaybeConst<SoakSample> auto& sample) { list_by_name(io, sample); }

void list_fields(auto&& io, MaybeConst<SoakRecord> auto& soak) {
  io("checksum", soak.checksum);
  io("repeats", soak.repeats);
  io("mismatches", soak.mismatches);
  io("first_mismatch_seconds", soak.first_mismatch_seconds);
  io.derived("images_per_joule", merged(soak.samples).images_per_joule());
  io.null_if_empty("unread", soak.unread);
  io("samples", soak.samples);
  if constexpr (kIsReader<decltype(io)>) {  // add() limits the number of samples.
    for (const SoakSample& sample : std::exchange(soak.samples, {})) soak.add(sample);
  }
}

RunRecord record_from_json(const nlohmann::json& object);

}  // namespace cnnbench
