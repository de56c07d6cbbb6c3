#pragma once

// A Config describes one run. The cli layer makes it from flags and checks it, and nothing changes it afterwards.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "backend/platform.h"
#include "data/data_set.h"
#include "data/preprocess.h"
#include "job/job.h"
#include "models/model.h"
#include "results/log.h"
#include "step/plan.h"
#include "step/schedule.h"

namespace cnnbench {

enum class Mode { kTrain, kForwardOnly, kEvaluate };

struct EvaluationOptions {
  std::optional<int64_t> batch;  // It is set if it differs from the training batch.
  // Either limit may shorten the pass over the data.
  std::optional<int64_t> batches;
  std::optional<double> epochs;

  // During training, an evaluation runs every `period` timed steps, or after each listed step, and also at the end.
  // With `in_epochs`, the numbers are epochs.
  std::optional<double> period;
  std::vector<double> points;
  bool in_epochs = false;
  std::optional<double> stop_at_top_1;
  bool keeps_best = false;
  std::optional<int64_t> patience;  // Training stops after so many evaluations in a row that are not the best.
  bool judges_by_loss = false;      // If false, the best has the highest top-1 accuracy, and the loss breaks ties.

  // This applies to Mode::kEvaluate.
  int64_t repeat_seconds = 0;
  std::filesystem::path logits_file;
  std::filesystem::path predictions_file;
  int64_t top_classes = 1;

  bool tracks_best() const { return keeps_best || patience; }
  bool during_training() const { return period || !points.empty(); }
};

struct SaveOptions {
  std::filesystem::path train_dir;
  // A value of 0 turns the setting off.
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
  bool is_shared = true;  // False under --variable_update=independent.
  // These are 1 except under --gradient_reduction=sum.
  int gradient_factor = 1;   // The update takes this many times the mean gradient.
  int decay_factor = 1;      // The optimiser's weight decay has been multiplied by this, to match.
  int schedule_divisor = 1;  // Schedules see the global batch divided by this.
};

// The decoding threads are separate from the compute threads. A count of 0 lets the program choose.
struct ThreadOptions {
  int compute = 0;
  int decoding = 0;
};

// The timed steps of a run that only --duration ends.
inline constexpr int64_t kEndless = int64_t{1} << 40;

struct Config {
  Mode mode = Mode::kTrain;
  const Model* model = nullptr;
  std::shared_ptr<const Model> imported_model;  // It keeps a model that is not in the registry alive.
  NetworkOptions network;
  StepOptions step;
  RateOptions rate;
  uint64_t seed = 0;

  std::string data_name;
  std::optional<DataSet> data;           // If unset, the data is synthetic.
  bool classifies = false;               // If true, there is no data set, but real pictures with no labels.
  std::vector<std::string> class_names;  // One name for each output, if the data names its classes.
  std::vector<float> class_weights;      // If the step weighs classes and this is empty, the weights balance the data.
  Preprocessing preprocessing;
  std::string preprocessor_name;  // It is empty if nobody has said how a model from a file takes its pictures.

  const Platform* platform = &cpu_platform();
  KernelSet kernels = KernelSet::kTuned;
  Precision precision = kFp32;
  ThreadOptions threads;

  JobOptions job;
  UpdateOptions update;

  int64_t warmup_steps = 0;
  int64_t timed_steps = 0;
  std::optional<double> epochs;    // If set, the run takes this many epochs in place of timed_steps.
  std::optional<double> duration;  // The time limit for the timed steps, in seconds.

  EvaluationOptions evaluation;
  SaveOptions saving;
  // A safetensors file, or the model's own ONNX file. A run that resumes does not read it.
  std::filesystem::path init_weights;
  std::vector<std::string> init_class_names;  // One name for each of its outputs, if a config.json tells them.

  bool dry_run = false;
  bool profile = false;
  int64_t display_every = 10;
  std::optional<double> newest_step_weight;
  bool print_accuracy = false;
  bool report_l2_loss = true;
  bool logs_global_rate = false;  // Step lines count all replicas' images, and not only this process's.
  std::filesystem::path result_file;
  std::filesystem::path trace_file;
  MonitorOptions monitor;

  // The run copies these into its log, record and checkpoints, and decides nothing by them.
  LogHeader header;
  Settings settings;
  Settings task_settings;
  std::vector<std::string> arguments;
  // Tells the user how a checkpoint's task settings differ from this run's.
  std::function<void(const std::string& checkpoint, const nlohmann::json& trained)> notice_changes = [](auto&, auto&) {
  };

  PlanOptions plan_options() const;
  void use(std::shared_ptr<const Model> imported) { model = (imported_model = std::move(imported)).get(); }
  bool starts_from_model_file() const { return model->file && init_weights.filename() == model->file->name; }

  // The examples of one step, on one replica and on all.
  int64_t replica_batch() const { return network.batch * step.parts; }
  int64_t global_batch() const { return replica_batch() * job.replicas(); }
  bool reads_pictures() const { return data || classifies; }
  Phase main_phase() const { return mode == Mode::kTrain ? Phase::kTraining : Phase::kInference; }
  bool evaluates() const { return mode == Mode::kEvaluate || evaluation.during_training(); }
  int64_t inference_batch() const { return evaluation.batch.value_or(network.batch); }
  const char* loss_name() const { return report_l2_loss ? "total_loss" : "base_loss"; }
};

}  // namespace cnnbench
