#include "results/compare/pairs.h"

#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "base/error.h"
#include "results/compare/axes.h"
#include "results/read/op_names.h"

namespace cnnbench {
namespace {

// Images in a step, or 1 if either side does not tell.
std::pair<double, double> traced_batches(const Setup& a, const Setup& b) {
  const auto batch_of = [](const Setup& setup) {
    return std::strtod(setup.trait("batch_size").value_or("").c_str(), nullptr);
  };
  return batch_of(a) > 0 && batch_of(b) > 0 ? std::pair(batch_of(a), batch_of(b)) : std::pair(1.0, 1.0);
}

void add_speed_ups(std::vector<Pair>& pairs) {
  for (Pair& pair : pairs) {
    const Setup &a = *pair.a, &b = *pair.b;
    if (!a.runs.empty() && !b.runs.empty()) {
      pair.speed_up = speed_up(a.rates(), b.rates(), pairs.size());
    } else if (a.traced_step_seconds > 0 && b.traced_step_seconds > 0) {
      const auto [a_batch, b_batch] = traced_batches(a, b);
      pair.speed_up =
          speed_up(std::array{a_batch / a.traced_step_seconds}, std::array{b_batch / b.traced_step_seconds});
    }
  }
}

}  // namespace

std::vector<Pair> pair_sides(std::span<const Setup> a, std::span<const Setup> b) {
  std::vector<std::string> axes = find_axes(a);
  for (const std::string& axis : find_axes(b)) {
    if (std::ranges::count(axes, axis) == 0) axes.push_back(axis);
  }
  // Where a side has several cells, the one that is left of them must not meet another model.
  if (a.size() + b.size() > 2 && std::ranges::count(axes, "model") == 0) axes.insert(axes.begin(), "model");
  std::vector<Pair> pairs;
  for (const Setup& first : a) {
    for (const Setup& second : b) {
      const auto agrees = [&](const std::string& key) {
        return !first.trait(key) || !second.trait(key) || first.trait(key) == second.trait(key);
      };
      if (!first.has_results() || !second.has_results() || !std::ranges::all_of(axes, agrees)) continue;
      const Setup& telling = second.config.size() >= first.config.size() ? second : first;
      pairs.push_back(
          {telling.runs.empty() && axes.empty() ? "one step" : name_by(telling, axes), &first, &second, "A", "B"});
    }
  }
  if (pairs.empty()) {
    throw UserError("nothing in {} has a counterpart in {}{}.", a[0].source, b[0].source,
                    axes.empty() ? ", as one has no results" : fmt::format(" with the same {}", fmt::join(axes, ", ")));
  }
  add_speed_ups(pairs);
  return pairs;
}

std::vector<Pair> pair_with_baselines(std::span<const Setup> setups, std::span<const std::string> axes) {
  std::vector<Pair> pairs;
  for (const std::string& axis : axes) {
    if (axis == "model" || axis == "devices" || axis == "data") continue;
    if (axis == "batch_size" && axes.back() != axis && axes.back() != "devices" && axes.back() != "data") continue;
    const auto label = [&](const Setup* setup) { return describe_trait(axis, setup->trait(axis).value_or("")); };
    for (const auto& [name, members] : families_along(axis, setups, axes)) {
      const std::string shared = axis == "batch_size" ? members[0]->trait("model").value_or(name) : name;
      for (const Setup* other : std::span(members).subspan(1))
        pairs.push_back({shared, members[0], other, label(members[0]), label(other)});
    }
  }
  add_speed_ups(pairs);
  return pairs;
}

std::vector<Difference> differences(const Setup& a, const Setup& b) {
  std::vector<Difference> found;
  const auto add = [&](const char* kind, const Settings& first, const Settings& second, const char* absent) {
    Settings all = first;
    all.insert(second.begin(), second.end());
    for (const auto& [key, unused] : all) {
      if (is_incidental(key) || (absent == nullptr && !(first.contains(key) && second.contains(key)))) continue;
      const auto value_in = [&](const Settings& settings) -> std::string {
        const auto setting = settings.find(key);
        return setting == settings.end()               ? absent
               : setting_text(setting->second).empty() ? "unset"
                                                       : setting_text(setting->second);
      };
      if (value_in(first) != value_in(second)) found.push_back({kind, key, value_in(first), value_in(second)});
    }
  };
  if (!a.runs.empty() && !b.runs.empty()) add("job", {{"devices", a.devices()}}, {{"devices", b.devices()}}, nullptr);
  add("flag", a.config, b.config, nullptr);
  if (a.environment && b.environment) add("variable", *a.environment, *b.environment, "unset");
  add("system", a.system, b.system, "-");
  return found;
}

std::vector<OpRow> pair_ops(std::span<const OpTime> a, std::span<const OpTime> b, OpKey key) {
  std::map<std::string, OpRow> by_name;
  for (const auto& [ops, side] : {std::pair(a, &OpRow::a), std::pair(b, &OpRow::b)}) {
    for (const OpTime& op : ops) {
      const std::string name = key == OpKey::kType    ? plain_op_name(op.op)
                               : key == OpKey::kClass ? op.op_class
                                                      : block_of_layer(op.layer);
      OpRow& row = by_name.try_emplace(name, OpRow{name}).first->second;
      row.*side = (row.*side).value_or(0) + op.seconds;
    }
  }
  std::vector<OpRow> rows;
  rows.reserve(by_name.size());
  for (auto& [name, row] : by_name) rows.push_back(std::move(row));
  std::ranges::stable_sort(rows, std::greater(), [](const OpRow& row) { return std::max(row.a, row.b); });
  return rows;
}

}  // namespace cnnbench
