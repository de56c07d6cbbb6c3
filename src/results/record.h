#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "results/ranks.h"
#include "results/soak.h"

namespace cnnbench {

// The value of a flag, or a fact about the system. monostate means unset.
using Setting = std::variant<std::monostate, bool, int64_t, double, std::string, std::vector<std::string>>;
using Settings = std::map<std::string, Setting, std::less<>>;

// As on a command line. Empty if it is unset.
std::string setting_text(const Setting& setting);

struct StepRecord {
  int64_t step;  // The global step, counted from 1.
  double seconds;
  double input_wait_seconds;
  double loss;
  double learning_rate;
  double communication_seconds = 0;  // That nothing hid, with the wait for slower replicas.
  double storage_wait_seconds = 0;   // The part of the wait for input that was not for decoding.

  void add_times(const StepRecord& other) {
    seconds += other.seconds;
    input_wait_seconds += other.input_wait_seconds;
    communication_seconds += other.communication_seconds;
    storage_wait_seconds += other.storage_wait_seconds;
  }
};

struct EvaluationRecord {
  int64_t step = 0;  // That the weights are from.
  double top_1 = 0;
  double top_5 = 0;
  int64_t examples = 0;
};

// One launch of the step that was timed launch by launch.
struct OpRecord {
  std::string layer;
  std::string op;  // TensorFlow's name for its type.
  std::string kernel;
  double seconds = 0;
  int64_t flops = 0;
  int64_t bytes = 0;  // Of its operands.
};

// A part of the gradients that travels as one.
struct BucketRecord {
  int64_t bytes;
  double ready_at;  // The share of a step's compute time that has passed when it is complete.
};

struct Efficiency {
  std::optional<double> fraction_of_peak;
  std::string bottleneck;                // "compute", "memory", "input" or "communication". Empty if no step ran.
  std::map<std::string, double> shares;  // Of the time, by the same four names.
  std::optional<double> peak_flops;
  std::optional<double> peak_bandwidth;
  double winograd_share = 0;  // Of the operations that are counted.
  std::string advice;
};

// Of a step, in a run that only infers.
struct Latency {
  double median_seconds;
  double p99_seconds;
};

// All that is known of one run. docs/formats.md gives the meaning of each field, which no release may change.
struct RunRecord {
  Settings config;
  Settings system;
  Settings environment;              // The variables that tune libraries.
  std::vector<std::string> command;  // The words that repeat the run.
  int64_t global_batch = 0;
  double images_per_sec = 0;
  double first_step_seconds = 0;
  int64_t skipped_examples = 0;
  bool finished = true;
  bool non_finite_loss = false;
  std::vector<StepRecord> steps;  // The timed ones, or those that a StepHistory kept of them.
  std::vector<EvaluationRecord> evaluations;
  std::optional<double> seconds_to_accuracy;
  int64_t planned_bytes = 0;
  int64_t peak_bytes = 0;
  Efficiency efficiency;
  std::optional<Latency> latency;
  std::vector<std::string> warnings;  // Of what may have spoilt the measurement.
  std::vector<std::string> faults;    // That a soak found in any replica.
  std::vector<OpRecord> ops;
  std::vector<RankRecord> ranks;
  std::string transport;  // Empty if no gradient travels.
  std::vector<BucketRecord> buckets;
  std::optional<SoakRecord> soak;  // With it, the file has only a sample of the steps.
};

// Writes the steps one by one, so that it needs little memory.
void write_record(const std::filesystem::path& path, const RunRecord& record);

std::string to_json(const Settings& settings);

}  // namespace cnnbench
