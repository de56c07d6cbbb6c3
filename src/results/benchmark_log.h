#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/file.h"
#include "results/log.h"

namespace cnnbench {

// The two files of --benchmark_log_dir, in tf_cnn_benchmarks' form.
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
