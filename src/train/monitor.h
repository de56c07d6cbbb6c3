#pragma once

#include <optional>

#include "results/benchmark_log.h"
#include "results/tensorboard.h"
#include "train/trainer.h"

namespace cnnbench {

// Writes the files that let people watch a run: TensorBoard's events, and those of --benchmark_log_dir.
// Once it exists, a failure to write costs a notice and that file, but not the run.
class Monitor {
 public:
  // Of a job's replicas, only the first writes.
  Monitor(const Config& config, bool writes);

  // `timed` counts the timed steps of this run, from 1.
  void after_step(int64_t timed, const StepRecord& step, const Accuracy& accuracy, const Trainer& trainer);
  void after_step_line(int64_t timed, double images_per_sec, const std::optional<Accuracy>& accuracy);
  void after_evaluation(const EvaluationRecord& evaluation, double images_per_sec);
  void after_last_step(int64_t timed, double images_per_sec);

 private:
  template <class File, class Write>
  void write_to(std::optional<File>& file, Write write);

  const Config* config_;
  std::optional<EventFile> events_;
  std::optional<BenchmarkLog> benchmark_log_;
  // Since the last summary.
  int64_t steps_ = 0;
  double seconds_ = 0;
};

}  // namespace cnnbench
