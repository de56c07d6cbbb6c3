#pragma once

// Writes the files that let people watch a run: TensorBoard's events, and those of --benchmark_log_dir.

#include <optional>

#include "config/config.h"
#include "results/benchmark_log.h"
#include "results/tensorboard.h"
#include "step/trainer.h"

namespace cnnbench {

// After construction, a failure to write prints a notice and loses that file, but does not end the run.
class Monitor {
 public:
  // Of a job's replicas, only the first writes.
  Monitor(const Config& config, const LogHeader& header, bool writes);

  // `timed` counts the timed steps of this run, from 1.
  bool has_summary_at(int64_t timed) const;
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
  // These count from the last summary.
  int64_t steps_ = 0;
  double seconds_ = 0;
};

}  // namespace cnnbench
