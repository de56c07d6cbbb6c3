#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>

namespace cnnbench {

struct JobResult {
  bool succeeded;
  std::string text;  // What the job returned, or why it did not.
};

// Runs jobs 0 to count - 1 in a child process, and goes on in a new one after each that throws, crashes or takes more
// than `seconds`. So a fault that spoils a process, as any on a GPU does, costs only its own job.
// The caller must not have started threads or used a GPU, as neither survives a fork.
std::vector<JobResult> run_isolated(int64_t count, int seconds, absl::FunctionRef<std::string(int64_t)> job,
                                    absl::FunctionRef<void(int64_t done)> on_progress);

}  // namespace cnnbench
