#pragma once

// Runs jobs in child processes, so that a crash does not end the caller.

#include <cstdint>
#include <string>

#include <absl/functional/function_ref.h>

namespace cnnbench {

struct JobResult {
  bool succeeded;
  std::string text;  // The job's result, or the reason why it failed.
};

// Runs jobs 0 to count - 1 in a child process. After a job that throws, crashes or takes more than `seconds`, it
// continues in a new child. So a fault that corrupts a process, as any GPU fault does, affects only its own job. The
// caller must not have used the thread pool or a GPU, as neither survives a fork.
void run_isolated(int64_t count, int seconds, absl::FunctionRef<std::string(int64_t)> job,
                  absl::FunctionRef<void(int64_t index, const JobResult&)> on_result);
JobResult run_isolated(int seconds, absl::FunctionRef<std::string()> job);

// Runs each job in a child process of its own, all at once, and waits for them. An exception is printed.
void run_side_by_side(int count, absl::FunctionRef<void(int)> job);

}  // namespace cnnbench
