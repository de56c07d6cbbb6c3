#include "report/compare/headlines.h"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "base/lists.h"
#include "report/compare/axes.h"

namespace cnnbench {
namespace {

using Shares = std::map<std::string, double>;

// Splits a set-up's time among the waits and the classes of ops. It is empty if the op times are not known.
Shares shares_of_time(const Setup& setup) {
  Shares waits, shares;
  if (!setup.runs.empty()) waits = typical_run(setup).efficiency.shares;
  std::erase_if(waits, [](const auto& share) { return share.first != "input" && share.first != "communication"; });
  double total = 0, busy = 1;
  for (const OpTime& op : setup.ops) {
    if (!waits.contains(op.op_class)) shares[op.op_class] += op.seconds, total += op.seconds;
  }
  if (!(total > 0)) return {};
  for (const auto& [name, share] : waits) busy -= share;
  for (auto& [name, share] : shares) share *= busy / total;
  shares.merge(waits);
  return shares;
}

}  // namespace

std::string Headline::title() const {
  return fmt::format("All {} together{}: {} over {}", pairs.size(), scope, pairs[0]->b_name, pairs[0]->a_name);
}

std::string Headline::baseline() const {
  return pairs[0]->a_name == describe_trait("variant", "") ? "the plain set-up" : pairs[0]->a_name;
}

std::pair<int, int> Headline::rounds_won() const {
  int won = 0, all = 0;
  for (const Pair* pair : pairs) {
    for (const auto& [a, b] : pair->shared_rounds())
      ++all, won += pair->b->runs[b].images_per_sec > pair->a->runs[a].images_per_sec ? 1 : 0;
  }
  return {won, all};
}

std::string Headline::cause() const {
  const bool b_wins = speed_up.ratio > 1;
  Shares spent, saved;  // As shares of the loser's time.
  double all_saved = 0;
  for (const Pair* pair : pairs) {
    const Shares winner = shares_of_time(b_wins ? *pair->b : *pair->a),
                 loser = shares_of_time(b_wins ? *pair->a : *pair->b);
    if (winner.empty() || loser.empty()) return "the inputs do not show where the time went. Records and traces do.";
    const double time = std::pow(pair->speed_up.value_or(speed_up).ratio, b_wins ? -1 : 1);
    for (const auto& [name, share] : loser) saved[name] += share, spent[name] += share / pairs.size();
    for (const auto& [name, share] : winner) saved[name] -= share * time;
    all_saved += 1 - time;
  }
  const std::string winner = b_wins ? pairs[0]->b_name : baseline();
  const auto stands_out = [&](const auto& part) {
    return std::abs(part.second / all_saved - spent[part.first]) > 0.05;
  };
  if (all_saved <= 0 || std::ranges::none_of(saved, stands_out))
    return fmt::format("{} is faster by about the same factor in every part of the step.", winner);
  const auto& [name, most] = *std::ranges::max_element(saved, {}, &Shares::value_type::second);
  return fmt::format("{} spends less time on {}, which explains {} of the difference.", winner,
                     name == "input" ? "waiting for input" : name,
                     most >= all_saved ? "all" : fmt::format("{:.0f}%", 100 * most / all_saved));
}

std::vector<Headline> headlines_of(std::span<const Pair> pairs) {
  std::map<std::array<std::string, 3>, std::vector<const Pair*>> groups;
  std::map<const Pair*, Gain> gains;
  std::set<std::string> modes;
  for (const Pair& pair : pairs) {
    if (!pair.speed_up) continue;
    const std::string& mode = *modes.insert(std::max(pair.a->mode(), pair.b->mode())).first;
    groups[{pair.a_name, pair.b_name, mode}].push_back(&pair);
    gains[&pair] = pair.speed_up->gain;
  }
  std::vector<Headline> headlines;
  for (const auto& [key, members] : groups) {
    // The pooled intervals share half of the risk. See add_speed_ups.
    const SpeedUp together(pooled(vector_of(members, [&](const Pair* pair) { return gains[pair]; })),
                           2 * groups.size());
    headlines.push_back({members, modes.size() > 1 && !key[2].empty() ? " in " + key[2] : "",
                         members.size() == 1 ? members[0]->speed_up.value_or(together) : together});
  }
  return headlines;
}

}  // namespace cnnbench
