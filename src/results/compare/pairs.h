#pragma once

#include <span>

#include "results/read/setup.h"
#include "results/statistics.h"

namespace cnnbench {

// A set-up beside its baseline.
struct Pair {
  std::string name;  // What both share.
  const Setup* a;
  const Setup* b;
  std::string a_name;
  std::string b_name;
  std::optional<SpeedUp> speed_up;  // Nothing where a trace meets a rate.
};

// Those of two sides that agree on every axis of either. In two trees of logs, they must lie below the same shared
// folder, and their batches may differ. Throws a UserError if there is none.
std::vector<Pair> pair_sides(std::span<const Setup> a, std::span<const Setup> b);

// Along each axis that is a choice of software or machine: every later value against the first.
std::vector<Pair> pair_with_baselines(std::span<const Setup> setups, std::span<const std::string> axes);

struct Difference {
  std::string kind;  // "job", "path", "flag", "variable" or "system"
  std::string key;
  std::string a;
  std::string b;
};
// A flag that one side does not tell is no difference.
std::vector<Difference> differences(const Setup& a, const Setup& b);

// The first flag by which the two do different work, so that their rates cannot be compared.
std::optional<std::string> different_work(const Pair& pair);

struct OpRow {
  std::string name;
  std::optional<double> a;  // Seconds. Nothing if that side has no such op.
  std::optional<double> b;
};
enum class OpKey { kType, kClass, kBlock };
// The most time first.
std::vector<OpRow> pair_ops(std::span<const OpTime> a, std::span<const OpTime> b, OpKey key);

}  // namespace cnnbench
