#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "backend/gpus.h"
#include "comm/job.h"
#include "data/data_set.h"
#include "data/preprocess.h"
#include "models/model.h"
#include "results/log.h"
#include "train/schedule.h"
#include "train/step_graph.h"

namespace cnnbench {

enum class Mode { kTrain, kForwardOnly, kEvaluate };

struct EvaluationOptions {
  std::optional<int64_t> batch;  // If it differs from training's.
  // Either may shorten the one pass.
  std::optional<int64_t> batches;
  std::optional<double> epochs;

  // During training: after every so many timed steps, or after each of these, and at the end. Under `in_epochs` the
  // numbers are epochs.
  std::optional<double> period;
  std::vector<double> points;
  bool in_epochs = false;
  std::optional<double> stop_at_top_1;

  // Of Mode::kEvaluate.
  int64_t repeat_seconds = 0;
  std::filesystem::path logits_file;

  bool during_training() const { return period || !points.empty(); }
};

struct SaveOptions {
  std::filesystem::path train_dir;
  // 0 switches each off.
  int64_t every_steps = 0;
  int64_t every_seconds = 0;
  int64_t keep = 0;
};

struct MonitorOptions {
  std::filesystem::path events_dir;
  int64_t summary_verbosity = 0;
  int64_t summary_steps = 0;
  std::filesystem::path benchmark_log_dir;
  std::optional<std::string> test_id;
};

// How the replicas' gradients become one update.
struct UpdateOptions {
  bool is_shared = true;    // False under --variable_update=independent.
  bool is_compact = false;  // Gradients travel in fp16.
  // These are 1 but under --gradient_reduction=sum.
  int gradient_factor = 1;   // Times the mean.
  int decay_factor = 1;      // That the optimiser's weight decay has been multiplied by, to keep up with that.
  int schedule_divisor = 1;  // Of the global batch that schedules see.
};

// Threads beside the compute threads decode pictures. 0 in either leaves it to the program.
struct ThreadOptions {
  int compute = 0;
  int decoding = 0;
};

// The timed steps of a run that only --duration ends.
inline constexpr int64_t kEndless = int64_t{1} << 40;

// One run, validated.
struct Config {
  Mode mode = Mode::kTrain;
  const Model* model = nullptr;
  NetworkOptions network;
  StepOptions step;
  RateOptions rate;
  uint64_t seed = 0;

  std::string data_name;
  std::optional<DataSet> data;           // Nothing means synthetic data.
  std::vector<std::string> class_names;  // By output, if the data names its classes.
  Preprocessing preprocessing;
  std::optional<uint64_t> data_fingerprint;  // Of the training data, in the replica that saves checkpoints.

  const GpuModule* gpus = nullptr;  // Null means the CPU.
  KernelSet kernels = KernelSet::kTuned;
  std::string precision_name;
  ThreadOptions asked_threads;
  ThreadOptions threads{1, 0};  // Of one replica.

  JobOptions job;
  UpdateOptions update;

  int64_t warmup_steps = 0;
  int64_t timed_steps = 0;
  std::optional<double> epochs;    // Sets timed_steps, once the size of an epoch is known.
  std::optional<double> duration;  // Seconds after which the timed steps end, if they have not yet.

  EvaluationOptions evaluation;
  SaveOptions saving;
  std::filesystem::path init_weights;

  bool dry_run = false;
  bool profile = false;
  int64_t display_every = 10;
  std::optional<double> newest_step_weight;
  bool print_accuracy = false;
  bool report_l2_loss = true;
  std::filesystem::path result_file;
  std::filesystem::path trace_file;
  MonitorOptions monitor;

  // Only echoed. The header lacks what depends on the data.
  LogHeader header;
  std::string kernels_name;
  Settings flags;
  std::vector<std::string> arguments;

  // Sets `threads` for a replica that has so many cores.
  void use_cores(int cores);

  int64_t global_batch() const { return network.batch * job.replicas(); }
  Phase main_phase() const { return mode == Mode::kTrain ? Phase::kTraining : Phase::kInference; }
  bool exchanges_gradients() const;
  bool evaluates() const { return mode == Mode::kEvaluate || evaluation.during_training(); }
  int64_t inference_batch() const { return evaluation.batch.value_or(network.batch); }
  int64_t last_step() const { return warmup_steps + timed_steps; }
  const char* loss_name() const { return report_l2_loss ? "total_loss" : "base_loss"; }
};

}  // namespace cnnbench
