#include "report/compare/axes.h"

#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "base/lists.h"

namespace cnnbench {
namespace {

// The axes are ordered so that earlier ones explain later ones.
std::vector<std::string> possible_axes(std::span<const Setup> setups) {
  std::vector<std::string> keys{"variant", "model",     "batch_size", "devices",
                                "data",    "precision", "kernels",    "forward_only"};
  // Folders that differ in batch size may also differ in other ways, so the difference must not be attributed to the
  // batch.
  if (std::ranges::any_of(setups, [](const Setup& setup) { return setup.folder.has_value(); }))
    keys.insert(keys.begin() + 2, {"devices", "data", "folder"});
  // Two programs differ in much that their results do not show, so no flag may take the credit.
  if (std::ranges::count(setups, Framework::kCnnbench, &Setup::framework) < std::ssize(setups))
    keys.insert(keys.begin() + 2, {"devices", "data", "program"});
  std::set<std::string> flags, variables, facts;
  for (const Setup& setup : setups) {
    for (const auto& [name, value] : setup.config) {
      if (!is_incidental(name)) flags.insert(name);
    }
    for (const auto& [name, value] : setup.environment.value_or(Settings())) variables.insert(name);
    for (const auto& [name, value] : setup.system) facts.insert(name);
  }
  keys.insert(keys.end(), {"data_name", "optimizer"});
  for (const auto* more : {&variables, &flags, &facts}) keys.insert(keys.end(), more->begin(), more->end());
  keys.insert(keys.end(), {"source", "tf_random_seed", "profile", "display_every", "train_dir"});
  return keys;
}

}  // namespace

std::vector<std::string> find_axes(std::span<const Setup> setups) {
  std::vector<std::string> axes;
  std::vector<std::string> groups(setups.size());  // For each set-up, its values on the axes so far.
  for (const std::string& key : possible_axes(setups)) {
    std::map<std::string, std::set<std::string>> values;  // By group.
    for (size_t i = 0; i < setups.size(); ++i) {
      const std::optional<std::string> value = setups[i].trait(key);
      if (value && setups[i].has_results()) values[groups[i]].insert(*value);
    }
    if (std::ranges::all_of(values, [](const auto& group) { return group.second.size() == 1; })) continue;
    axes.push_back(key);
    for (size_t i = 0; i < setups.size(); ++i) groups[i] += setups[i].trait(key).value_or("") + '\n';
  }
  return axes;
}

std::string describe_trait(const std::string& key, const std::string& value) {
  if (key == "batch_size") return "batch " + value;
  if (key == "devices") return value + (value == "1" ? " device" : " devices");
  if (key == "forward_only") return value == "true" ? "inference" : "training";
  if (key == "variant" && value.empty()) return "as is";
  constexpr std::string_view kClear[] = {"model",     "data",   "variant", "precision",       "kernels", "data_name",
                                         "optimizer", "source", "host",    "variable_update", "folder",  "program"};
  return std::ranges::count(kClear, key) > 0 ? value : value.empty() ? "no " + key : key + "=" + value;
}

std::string name_by(const Setup& setup, std::span<const std::string> axes) {
  std::vector<std::string> keys{"model", "batch_size"}, parts;
  std::ranges::copy_if(axes, std::back_inserter(keys),
                       [](const auto& key) { return key != "model" && key != "batch_size"; });
  for (const std::string& key : keys) {
    if (const std::optional<std::string> value = setup.trait(key)) parts.push_back(describe_trait(key, *value));
  }
  return parts.empty() ? setup.source : fmt::to_string(fmt::join(parts, ", "));
}

std::vector<Family> families_along(const std::string& axis, std::span<const Setup> setups,
                                   std::span<const std::string> axes) {
  std::vector<std::string> others(axes.begin(), axes.end());
  if (std::erase(others, axis) == 0) return {};
  std::vector<Family> families;
  std::map<std::vector<std::string>, size_t> places;
  for (const Setup& setup : setups) {
    if (!setup.has_results()) continue;
    const auto values = vector_of(others, [&](const std::string& key) { return setup.trait(key).value_or(""); });
    const auto [place, is_new] = places.emplace(values, families.size());
    if (is_new) families.push_back({name_by(setup, others)});
    families[place->second].members.push_back(&setup);
  }
  std::erase_if(families, [](const Family& family) { return family.members.size() < 2; });
  return families;
}

}  // namespace cnnbench
