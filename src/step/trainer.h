#pragma once

// A Trainer holds a model's state on a device, and the programs that train it and infer with it.

#include <array>
#include <map>
#include <vector>

#include "backend/executor.h"
#include "base/random.h"
#include "data/input.h"
#include "results/log.h"
#include "step/plan.h"
#include "step/schedule.h"

namespace cnnbench {

// The scores of one batch, before any update. The base loss and the accuracy are means over its examples.
struct StepResult {
  double base_loss = 0;
  Accuracy accuracy;
  double l2_loss = 0;
  int64_t examples = 0;
};

class Trainer {
 public:
  Trainer(Backend& backend, const Plan& plan);

  // Runs each kernel of the training step once, on memory of its own. See Executor::load_kernels.
  static void load_kernels(Backend& backend, const Plan& plan);

  // Gives all state its starting value.
  void initialize(Random random, const StepOptions& options);

  // Where the host can write a phase's pictures, so that feeding them copies nothing. Empty on a GPU.
  std::span<float> images_on_host(Phase phase) const;
  // Both work on the batch that was last fed to their phase. `position` is its place in the stream.
  void feed(Phase phase, const Batch& batch, int64_t part = 0);
  // Running each stage in turn gives the same bits as a whole step.
  StepResult train(const Rates& rates, int64_t position, std::optional<Stage> only = {});
  // Runs one part of a step that adds up several batches. The last part makes the update.
  StepResult train_part(const Rates& rates, int64_t position, int64_t part);
  StepResult infer();
  // The two halves of train(). If can_run_ahead(), one more step may be fed and started before the first is collected.
  void start_training(const Rates& rates, int64_t position, std::optional<Stage> only = {});
  StepResult collect();
  bool can_run_ahead() const;
  // The times of the last collected step, and how much of its work was a wait for other replicas.
  const DeviceTimes& device_times() const { return device_times_; }
  double exposed_seconds() const { return exposed_seconds_; }
  // Call after changing parameters through the store.
  void parameters_changed() { prepared_.reset(); }

  // The tensor that inference reads for a parameter: its moving average if it has one, and else itself.
  std::string inferred_name(const Parameter& parameter) const;

  // Times each launch of the next step.
  void profile_next_step() { profile_next_ = true; }
  bool profiles_next_step() const { return profile_next_; }
  const std::vector<double>& launch_seconds() const { return launch_seconds_; }
  // Notes when each launch of the next step runs.
  void trace_next_step() { trace_next_ = true; }
  const std::vector<Interval>& launch_times() const { return launch_times_; }
  // Measures the device's bandwidth in the work space, which is free between steps.
  std::optional<double> measure_bandwidth();

  Backend& backend() const { return *backend_; }
  Store& store() { return store_; }
  const Store& store() const { return store_; }
  const std::vector<Parameter>& parameters() const { return parameters_; }
  const Executor& executor(Phase phase) const { return executors_.at(phase); }
  const Program& program(Phase phase) const { return executors_.at(phase).program(); }

 private:
  // A step on its way to the device and back.
  struct Flight {
    std::unique_ptr<Mailbox> mailbox;
    std::array<float, SoftmaxLoss::kScoreCount> scores{};
    float l2_loss = 0;
    Interval wait;
  };

  Flight& next_flight() { return flights_[started_ % flights_.size()]; }
  void start(Phase phase, std::optional<Stage> only = {});
  void fill(const std::string& name, Parameter::Start start, Random random);

  Backend* backend_;
  std::vector<Parameter> parameters_;
  int64_t parts_;
  Store store_;
  int64_t workspace_bytes_;
  Buffer workspace_;
  std::map<Phase, Executor> executors_;
  std::optional<Phase> prepared_;  // The phase whose prologue's results are in the workspace.
  std::array<Flight, 2> flights_;
  int64_t started_ = 0;
  int64_t collected_ = 0;
  DeviceTimes device_times_;
  double exposed_seconds_ = 0;
  bool profile_next_ = false;
  std::vector<double> launch_seconds_;
  bool trace_next_ = false;
  std::vector<Interval> launch_times_;
};

}  // namespace cnnbench
