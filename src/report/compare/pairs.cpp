#include "report/compare/pairs.h"

#include <algorithm>
#include <numeric>

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/lists.h"
#include "report/compare/axes.h"
#include "report/read/op_names.h"

namespace cnnbench {
namespace {

// Returns the images per step of each side, or 1 if either is unknown.
std::pair<double, double> traced_batches(const Setup& a, const Setup& b) {
  const auto batch_of = [](const Setup& setup) {
    return std::strtod(setup.trait("batch_size").value_or("").c_str(), nullptr);
  };
  return batch_of(a) > 0 && batch_of(b) > 0 ? std::pair(batch_of(a), batch_of(b)) : std::pair(1.0, 1.0);
}

void add_speed_ups(std::vector<Pair>& pairs) {
  for (Pair& pair : pairs) {
    const Setup &a = *pair.a, &b = *pair.b;
    if (pair.mixes_modes()) continue;
    if (!a.runs.empty() && !b.runs.empty()) {
      // A paired test has no margin to spare, so all pairs take a third of the risk. The pooled intervals take half.
      const Gain gain = pair.gain(a.rates(), b.rates());
      pair.speed_up = SpeedUp(gain, pairs.size() * (gain.is_paired && pairs.size() > 1 ? 3 : 1));
    } else if (a.traced_step_seconds > 0 && b.traced_step_seconds > 0) {
      const auto [a_batch, b_batch] = traced_batches(a, b);
      pair.speed_up =
          SpeedUp(gain_of(std::array{a_batch / a.traced_step_seconds}, std::array{b_batch / b.traced_step_seconds}));
    }
  }
}

// These flags change the work of a step.
constexpr std::array kWorkFlags{"model", "forward_only", "eval", "image_size", "data_name"};

// Maps each op to its speed in each run, which is 0 where the run lacks it.
std::map<std::string, std::vector<double>> op_speeds_of(const Setup& setup, OpKey key) {
  std::map<std::string, std::vector<double>> speeds;
  for (size_t run = 0; run < setup.runs.size(); ++run) {
    for (const OpRow& row : pair_ops(op_times_of(setup.runs[run]), {}, key))
      speeds.try_emplace(row.name, setup.runs.size()).first->second[run] = row.a > 0 ? 1 / row.a.value_or(1) : 0;
  }
  return speeds;
}

bool agree_on(std::span<const std::string> keys, const Setup& a, const Setup& b) {
  return a.has_results() && b.has_results() && std::ranges::all_of(keys, [&](const std::string& key) {
           return !a.trait(key) || !b.trait(key) || a.trait(key) == b.trait(key);
         });
}

// The folders that both paths start with.
std::filesystem::path shared_folder(const Setup& a, const Setup& b) {
  const std::filesystem::path first = a.folder.value_or(""), second = b.folder.value_or("");
  return std::accumulate(first.begin(), std::ranges::mismatch(first, second).in1, std::filesystem::path(),
                         std::divides());
}

// Given fp32/resnet50-24 and fp16/resnet50-48 on one side, the first pairs with fp32/resnet50-48 on the other. Two
// folders with different names pair only if no sibling folder has a match by name. So fp16 does not pair with a
// leftover bf16.
std::vector<Pair> pair_trees(std::span<const Setup> a, std::span<const Setup> b) {
  const std::vector<std::string> keys{"model", "devices", "data", "forward_only", "eval"};
  std::map<std::pair<std::string, std::filesystem::path>, std::vector<Pair>> groups;  // By model and shared folder.
  for (const Setup& first : a) {
    for (const Setup& second : b) {
      if (!agree_on(keys, first, second)) continue;
      groups[{first.trait("model").value_or(""), shared_folder(first, second)}].push_back(
          {"", &first, &second, "A", "B"});
    }
  }
  std::vector<Pair> pairs;
  for (auto group = groups.begin(); group != groups.end(); ++group) {
    const auto& [model, folder] = group->first;
    const auto next = std::next(group);  // A folder's subfolders sort directly after it.
    const bool has_deeper = next != groups.end() && next->first.first == model &&
                            std::ranges::mismatch(folder, next->first.second).in1 == folder.end();
    std::vector<Pair>& members = group->second;
    if (has_deeper) std::erase_if(members, [](const Pair& pair) { return pair.a->folder != pair.b->folder; });
    const auto differs = [](const Pair& pair) { return pair.a->trait("batch_size") != pair.b->trait("batch_size"); };
    if (!std::ranges::all_of(members, differs)) std::erase_if(members, differs);
    for (Pair& pair : members) pair.name = name_by(*pair.b, {}) + (folder.empty() ? "" : ", " + folder.string());
    pairs.insert(pairs.end(), members.begin(), members.end());
  }
  return pairs;
}

}  // namespace

std::string Pair::title() const { return fmt::format("{}: {} over {}", name, b_name, a_name); }

bool Pair::mixes_modes() const { return !a->mode().empty() && !b->mode().empty() && a->mode() != b->mode(); }

std::vector<std::pair<size_t, size_t>> Pair::shared_rounds() const {
  std::vector<std::pair<size_t, size_t>> shared;
  for (size_t i = 0; i < a->rounds.size(); ++i) {
    const auto same = std::ranges::find(b->rounds, a->rounds[i]);
    if (same != b->rounds.end() && !same->empty()) shared.emplace_back(i, same - b->rounds.begin());
  }
  return shared;
}

Gain Pair::gain(std::span<const double> of_a, std::span<const double> of_b) const {
  const auto shared = shared_rounds();
  if (shared.size() < 2) return gain_of(of_a, of_b);
  return gain_by_round(vector_of(shared, [&](const auto& runs) { return of_a[runs.first]; }),
                       vector_of(shared, [&](const auto& runs) { return of_b[runs.second]; }));
}

std::vector<Pair> pair_sides(std::span<const Setup> a, std::span<const Setup> b) {
  const auto is_nested = [](const Setup& setup) { return !setup.folder.value_or("").empty(); };
  const bool are_trees = std::ranges::any_of(a, is_nested) && std::ranges::any_of(b, is_nested);
  if (std::vector<Pair> pairs = are_trees ? pair_trees(a, b) : std::vector<Pair>(); !pairs.empty()) {
    add_speed_ups(pairs);
    return pairs;
  }
  std::vector<std::string> axes = find_axes(a);
  for (const std::string& axis : find_axes(b)) {
    if (std::ranges::count(axes, axis) == 0) axes.push_back(axis);
  }
  // If a side has several cells, its last unpaired cell must not pair with a different model.
  if (a.size() + b.size() > 2 && std::ranges::count(axes, "model") == 0) axes.insert(axes.begin(), "model");
  std::vector<Pair> pairs;
  for (const Setup& first : a) {
    for (const Setup& second : b) {
      if (!agree_on(axes, first, second)) continue;
      const Setup& telling = second.config.size() >= first.config.size() ? second : first;
      pairs.push_back(
          {telling.runs.empty() && axes.empty() ? "one step" : name_by(telling, axes), &first, &second, "A", "B"});
    }
  }
  if (pairs.empty()) {
    throw UserError("nothing in {} has a counterpart in {}{}.", a[0].source, b[0].source,
                    axes.empty() ? ", because one of them has no results"
                                 : fmt::format(" with the same {}", fmt::join(axes, ", ")));
  }
  add_speed_ups(pairs);
  return pairs;
}

// A suite lists each plain set-up, and then its variants.
const Setup* plain_setup_of(const Setup& variant, std::span<const Setup> setups) {
  if (variant.variant.empty()) return nullptr;
  const auto earlier = std::views::reverse(setups.first(&variant - setups.data()));
  const auto plain = std::ranges::find(earlier, std::string(), &Setup::variant);
  return plain == earlier.end() || plain->source != variant.source ? nullptr : &*plain;
}

std::vector<Pair> pair_with_baselines(std::span<const Setup> setups, std::span<const std::string> axes) {
  std::vector<Pair> pairs;
  std::vector<std::string> others(axes.begin(), axes.end());
  std::erase(others, "variant");
  for (const Setup& setup : setups) {
    const Setup* plain = plain_setup_of(setup, setups);
    if (plain != nullptr && plain->has_results() && setup.has_results())
      pairs.push_back({name_by(*plain, others), plain, &setup, describe_trait("variant", ""), setup.variant});
  }
  for (const std::string& axis : others) {
    if (std::ranges::count(kWorkFlags, axis) > 0 || axis == "devices" || axis == "data") continue;
    if (axis == "batch_size" && axes.back() != axis && axes.back() != "devices" && axes.back() != "data") continue;
    const auto label = [&](const Setup* setup) { return describe_trait(axis, setup->trait(axis).value_or("")); };
    for (const auto& [name, members] : families_along(axis, setups, axes)) {
      const bool may_differ_in_batch = axis == "batch_size" || axis == "folder" || axis == "program";
      const std::string shared = may_differ_in_batch ? members[0]->trait("model").value_or(name) : name;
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
        if (setting == settings.end()) return absent;
        return setting_text(setting->second).empty() ? "unset" : setting_text(setting->second);
      };
      if (value_in(first) != value_in(second)) found.push_back({kind, key, value_in(first), value_in(second)});
    }
  };
  if (!a.runs.empty() && !b.runs.empty()) add("job", {{"devices", a.devices()}}, {{"devices", b.devices()}}, nullptr);
  if (a.folder && b.folder) add("path", {{"folder", a.folder->string()}}, {{"folder", b.folder->string()}}, nullptr);
  add("flag", a.config, b.config, nullptr);
  if (a.environment && b.environment) add("variable", *a.environment, *b.environment, "unset");
  add("system", a.system, b.system, "-");
  return found;
}

std::optional<std::string> different_work(const Pair& pair) {
  for (std::string key : kWorkFlags) {
    if (!agree_on({&key, 1}, *pair.a, *pair.b)) return key;
  }
  return std::nullopt;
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
  std::vector<OpRow> rows = vector_of(std::views::values(by_name));
  std::ranges::stable_sort(rows, std::greater(), [](const OpRow& row) { return std::max(row.a, row.b); });
  return rows;
}

std::vector<OpRow> compare_ops(const Pair& pair, OpKey key) {
  constexpr double kRealShare = 0.02;
  std::vector<OpRow> rows = pair_ops(pair.a->ops, pair.b->ops, key);
  double a_total = 0, b_total = 0;
  for (const OpRow& row : rows) a_total += row.a.value_or(0), b_total += row.b.value_or(0);
  auto a_speeds = op_speeds_of(*pair.a, key), b_speeds = op_speeds_of(*pair.b, key);
  const auto is_whole = [](const auto& speeds) { return !speeds.empty() && std::ranges::count(speeds, 0) == 0; };
  for (OpRow& row : rows) {
    const std::vector<double>&a = a_speeds[row.name], &b = b_speeds[row.name];
    row.is_confirmed = (row.a >= kRealShare * a_total || row.b >= kRealShare * b_total) && is_whole(a) && is_whole(b) &&
                       SpeedUp(pair.gain(a, b)).is_real();
  }
  return rows;
}

}  // namespace cnnbench
