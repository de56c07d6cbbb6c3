#pragma once

// Writes the log on stdout, in the format of tf_cnn_benchmarks.

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "results/record.h"
#include "results/throughput.h"

namespace cnnbench {

// Other people's scripts parse the log, so it must follow three rules:
//   1. "total images" appears once, at the start of a line that ends with the number.
//   2. Nothing follows the closing rule, on stdout or stderr.
//   3. Only step lines start with a digit and hold "images/sec".

// Writes a line in one call and flushes it, so that the lines of several processes do not mix.
void log_line(std::string_view line);
// The calling thread's later lines also go to `listener`.
void copy_log_to(std::function<void(std::string_view)> listener);
// "Label:       value", aligned with the header.
void log_field(std::string_view label, std::string_view value);

struct LogHeader {
  std::string model;
  std::string dataset;
  std::string mode;
  int64_t batch;  // The batch size of one device.
  int64_t global_batch;
  int64_t steps;
  double epochs;
  std::string devices;
  bool numa_bind;
  std::string data_format;
  std::optional<std::string> rewriter_config;
  std::string optimizer;
  std::string variable_update;
  std::optional<std::string> all_reduce_spec;
  std::optional<bool> sync;  // Set only in a job with host lists.
  std::optional<std::string> horovod_device;

  bool is_single_session() const { return variable_update == "distributed_all_reduce"; }
};

void log_header(const LogHeader& header);

struct Accuracy {
  double top_1 = 0;
  double top_5 = 0;
};

std::string step_titles(std::string_view loss_title, bool with_accuracy);
std::string step_line(int64_t step, const Throughput& throughput, double loss, std::optional<Accuracy> accuracy);

void log_loaded(const std::filesystem::path& weights);

// Writes cnnbench's own last lines, such as the bottleneck. `total` is the sum of the timed steps.
void log_summary(const RunRecord& record, const StepRecord& total);
// Gives the accuracy of the best evaluation with its interval.
void log_best(const BestEvaluation& best, const std::filesystem::path& checkpoint);
// Writes the closing block.
void log_total(double images_per_sec);

}  // namespace cnnbench
