#pragma once

// Pairs set-ups and their ops with their baselines, and lists how the two sides differ.

#include <span>

#include "report/read/setup.h"
#include "results/statistics.h"

namespace cnnbench {

// A set-up beside its baseline.
struct Pair {
  std::string name;  // Names what both sides share.
  const Setup* a;
  const Setup* b;
  std::string a_name;
  std::string b_name;
  std::optional<SpeedUp> speed_up;  // Empty if the modes differ, or if one side is a trace and the other has a rate.

  std::string title() const;
  bool mixes_modes() const;
  // Returns the numbers of a's run and of b's, for each round of a suite in which both ran.
  std::vector<std::pair<size_t, size_t>> shared_rounds() const;
  // Takes a figure for each run of each side, where higher is better. It pairs the runs by round if it can.
  Gain gain(std::span<const double> of_a, std::span<const double> of_b) const;
};

// Pairs the set-ups of two sides that agree on every axis of either side. In two trees of logs, they must be below the
// same shared folder, and their batches may differ. Throws a UserError if there is no pair.
std::vector<Pair> pair_sides(std::span<const Setup> a, std::span<const Setup> b);

// Returns the plain set-up that a variant of a suite belongs to, or null.
const Setup* plain_setup_of(const Setup& variant, std::span<const Setup> setups);

// Along each axis that is a choice of software or machine, pairs every later value with the first.
std::vector<Pair> pair_with_baselines(std::span<const Setup> setups, std::span<const std::string> axes);

struct Difference {
  std::string kind;  // "job", "path", "flag", "variable" or "system"
  std::string key;
  std::string a;
  std::string b;
};
// A flag that is unknown on one side does not count as a difference.
std::vector<Difference> differences(const Setup& a, const Setup& b);

// Returns the first flag that makes the two do different work, so that their rates cannot be compared.
std::optional<std::string> different_work(const Pair& pair);

struct OpRow {
  std::string name;
  std::optional<double> a;  // In seconds. Empty if that side has no such op.
  std::optional<double> b;
  bool is_confirmed = false;  // True if the op takes a real share of the time, and repeats show that it differs.
};
enum class OpKey { kType, kClass, kBlock };
// The slowest ops come first.
std::vector<OpRow> pair_ops(std::span<const OpTime> a, std::span<const OpTime> b, OpKey key);
// The same, and it also finds the confirmed differences.
std::vector<OpRow> compare_ops(const Pair& pair, OpKey key);

}  // namespace cnnbench
