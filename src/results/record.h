#pragma once

// Defines the record of a run, which --result_file stores as JSON.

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

// Formats a setting as on a command line. The result is empty if it is unset.
std::string setting_text(const Setting& setting);

struct StepRecord {
  int64_t step;  // The global step, counted from 1.
  double seconds;
  double input_wait_seconds;
  double loss;
  double learning_rate;
  double communication_seconds = 0;  // Not overlapped with compute. Includes the wait for slower replicas.
  double storage_wait_seconds = 0;   // The part of the wait for input that was not spent on decoding.

  void add_times(const StepRecord& other) {
    seconds += other.seconds;
    input_wait_seconds += other.input_wait_seconds;
    communication_seconds += other.communication_seconds;
    storage_wait_seconds += other.storage_wait_seconds;
  }
};

// So many examples of the class `label` were taken for the class `predicted`.
struct Confusion {
  int64_t label = 0;
  int64_t predicted = 0;
  int64_t examples = 0;
};

struct Mistake {
  std::string path;
  int64_t label = 0;
  int64_t predicted = 0;
  double probability = 0;  // Of the predicted class.
  std::string thumbnail;   // A JPEG in Base64.
};

struct EvaluationRecord {
  int64_t step = 0;  // The step that the weights are from.
  double top_1 = 0;
  double top_5 = 0;
  int64_t examples = 0;
  std::optional<double> loss;  // The mean cross-entropy.
  // These are empty for synthetic data. The first two have a number for each class.
  std::vector<int64_t> class_examples;
  std::vector<int64_t> class_correct;
  std::vector<Confusion> confusions;  // The most frequent ones, and those first.
};

// The best evaluation of a training so far, which may be from before a resume.
struct BestEvaluation {
  int64_t step = 0;
  double top_1 = 0;
  double loss = 0;
  int64_t examples = 0;
  bool is_kept = false;  // If true, the checkpoint of that step is the result of the training.
  int64_t later_evaluations = 0;
  int64_t last_evaluated_step = step;

  bool operator==(const BestEvaluation&) const = default;
};

// Describes one kernel launch in the step whose launches were timed separately.
struct OpRecord {
  std::string layer;
  std::string op;  // TensorFlow's name for its type.
  std::string kernel;
  double seconds = 0;
  int64_t flops = 0;
  int64_t bytes = 0;  // The size of its operands.
};

// A bucket is a group of gradients that are sent together.
struct BucketRecord {
  int64_t bytes;
  double ready_at;  // The fraction of a step's compute time that has passed when the bucket is complete.
};

struct Efficiency {
  std::optional<double> fraction_of_peak;
  std::string bottleneck;                // "compute", "memory", "input" or "communication". Empty if no step ran.
  std::map<std::string, double> shares;  // The fraction of the time for each of those four names.
  std::optional<double> peak_flops;
  std::optional<double> peak_bandwidth;
  double winograd_share = 0;  // The fraction of the counted operations that Winograd kernels do.
  std::string advice;
};

// The latency of a step in an inference run.
struct Latency {
  double median_seconds;
  double p99_seconds;
  std::optional<double> p90_seconds;  // Release 0.2 did not store it.
};

// All that is known of one run. docs/formats.md gives the meaning of each field, which no release may change.
struct RunRecord {
  // These two are known only once the run has its cores and its data.
  void set_threads(int64_t threads) { config["num_intra_threads"] = system["threads"] = threads; }
  void set_timed_steps(int64_t count) { config["num_batches"] = count; }

  // Returns the evaluation of the weights that were kept, if this record has it, and else the last. There must be one.
  const EvaluationRecord& main_evaluation() const;

  Settings config;
  Settings system;
  Settings environment;              // The variables that tune libraries.
  std::vector<std::string> command;  // The command line that repeats the run.
  std::string started;               // In UTC, as in 2026-01-31T23:59:00Z. Empty if it is not known.
  int64_t global_batch = 0;
  double images_per_sec = 0;
  double first_step_seconds = 0;
  int64_t skipped_examples = 0;
  bool finished = true;
  bool non_finite_loss = false;
  std::vector<StepRecord> steps;  // The timed steps, or the sample of them that a StepHistory kept.
  std::vector<EvaluationRecord> evaluations;
  std::vector<std::string> class_names;  // It is set only if the run evaluates.
  std::vector<Mistake> mistakes;         // The most confident ones of the main evaluation.
  std::optional<BestEvaluation> best;
  std::optional<double> seconds_to_accuracy;
  int64_t planned_bytes = 0;
  int64_t peak_bytes = 0;
  Efficiency efficiency;
  std::optional<Latency> latency;
  std::vector<std::string> warnings;  // What may have disturbed the measurement.
  std::vector<std::string> faults;    // The faults that a soak found in any replica.
  std::vector<OpRecord> ops;
  std::vector<RankRecord> ranks;
  std::string transport;  // Empty if no gradients are exchanged.
  std::vector<BucketRecord> buckets;
  std::optional<SoakRecord> soak;  // If it is set, the file holds only a sample of the steps.
};

// Returns a class's name, or its number if it has none.
std::string class_title(const std::vector<std::string>& class_names, int64_t label);

// Writes the steps one by one, so that it needs little memory.
void write_record(const std::filesystem::path& path, const RunRecord& record);

std::string to_json(const Settings& settings);

// Returns the present time, as in 2026-01-31T23:59:00Z.
std::string time_in_utc();

}  // namespace cnnbench
