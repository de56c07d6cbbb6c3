#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "results/ranks.h"

namespace cnnbench {

// The value of a flag, or a fact about the system. monostate means unset.
using Setting = std::variant<std::monostate, bool, int64_t, double, std::string, std::vector<std::string>>;
using Settings = std::map<std::string, Setting, std::less<>>;

struct StepRecord {
  int64_t step;  // The global step, counted from 1.
  double seconds;
  double input_wait_seconds;
  double loss;
  double learning_rate;
  double communication_seconds = 0;  // That nothing hid, with the wait for slower replicas.
  double storage_wait_seconds = 0;   // The part of the wait for input that was not for decoding.
};

struct EvaluationRecord {
  int64_t step = 0;  // That the weights are from.
  double top_1 = 0;
  double top_5 = 0;
  int64_t examples = 0;
};

struct Efficiency {
  std::optional<double> fraction_of_peak;
  std::string bottleneck;  // "compute", "memory", "input" or "communication". Empty if no step ran.
};

// All that is known of one run. docs/output.md gives the meaning of each field, which no release may change.
struct RunRecord {
  Settings config;
  Settings system;
  int64_t global_batch = 0;
  double images_per_sec = 0;
  double first_step_seconds = 0;
  int64_t skipped_examples = 0;
  bool finished = true;
  bool non_finite_loss = false;
  std::vector<StepRecord> steps;  // The timed ones.
  std::vector<EvaluationRecord> evaluations;
  std::optional<double> seconds_to_accuracy;
  int64_t planned_bytes = 0;
  int64_t peak_bytes = 0;
  Efficiency efficiency;
  std::vector<RankRecord> ranks;
  std::string transport;  // Empty if no gradient travels.
};

std::string to_json(const RunRecord& record);

std::string to_json(const Settings& settings);

}  // namespace cnnbench
