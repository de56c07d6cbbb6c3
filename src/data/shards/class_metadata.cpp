#include "data/shards/class_metadata.h"

#include <map>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include "base/file.h"
#include "base/json.h"
#include "data/base/imagenet.h"

namespace cnnbench {
namespace {

// In another order, hardly any name would be in its place.
bool are_imagenets(const std::vector<std::string>& names) {
  if (std::ssize(names) != kImageNetClasses) return false;
  int64_t in_place = 0;
  for (size_t i = 0; i < names.size(); ++i)
    in_place += absl::StartsWithIgnoreCase(names[i], imagenet_names()[i]) ? 1 : 0;
  return 2 * in_place > kImageNetClasses;
}

std::vector<std::string> made_distinct(std::vector<std::string> names) {
  if (are_imagenets(names)) return imagenet_synsets();
  std::map<std::string, int> uses;
  for (std::string& name : names) {
    while (++uses[name] > 1) name = fmt::format("{} ({})", name, uses[name]);
  }
  return names;
}

}  // namespace

std::vector<std::string> class_names_in_info(std::string_view json, const std::string& feature) try {
  if (json.empty()) return {};
  using Pointer = nlohmann::json::json_pointer;
  const nlohmann::json document = parse_json(json);
  const nlohmann::json& info = document.contains("info") ? document["info"] : document;
  return made_distinct(info.value(Pointer("/features") / feature / "names", std::vector<std::string>()));
} catch (const nlohmann::json::exception& error) {
  throw UserError("{}", error.what());
}

std::vector<std::string> class_names_beside(const std::filesystem::path& folder, const std::string& feature) {
  for (const char* name : {"classnames.txt", "classes.txt"}) {
    if (!std::filesystem::exists(folder / name)) continue;
    const std::string text = read_text_file(folder / name);
    std::vector<std::string> names = absl::StrSplit(text, absl::ByAnyChar("\r\n"), absl::SkipWhitespace());
    for (std::string& line : names) absl::StripAsciiWhitespace(&line);
    return made_distinct(std::move(names));
  }
  const std::filesystem::path info = folder / "dataset_info.json";
  if (!std::filesystem::exists(info)) return {};
  const std::string text = read_text_file(info);
  try {
    return class_names_in_info(text, feature);
  } catch (const UserError& error) {
    throw UserError("cannot use {}: {}.", info.string(), error.what());
  }
}

}  // namespace cnnbench
