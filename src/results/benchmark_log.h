#pragma once

// Writes the two files of --benchmark_log_dir in the format of tf_cnn_benchmarks.

#include <filesystem>
#include <optional>
#include <string>

#include "base/file.h"
#include "results/log.h"

namespace cnnbench {

class BenchmarkLog {
 public:
  // Overwrites benchmark_run.log.
  BenchmarkLog(const std::filesystem::path& folder, const LogHeader& header, const std::optional<std::string>& test_id);

  // Appends a line to metric.log.
  void metric(std::string_view name, double value, int64_t step);

 private:
  AppendFile metrics_;
};

}  // namespace cnnbench
