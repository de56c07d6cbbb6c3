#pragma once

// Parallel loops on the one thread pool. It is OpenMP's, so oneDNN shares it.

#include <cstdint>

#include <absl/functional/function_ref.h>

namespace cnnbench {

// Sets how many threads serve the calling thread's parallel loops, and makes them flush denormals to zero.
void set_thread_count(int threads);
int thread_count();

struct Part {
  int index;  // Below thread_count(): a key for partial results and work space.
  int64_t begin;
  int64_t end;
};

// Cuts [0, count) into thread_count() even parts, some of them perhaps empty, and runs them at once. The cut depends
// only on those two numbers, so partial sums that are added in order of index give the same bits every time.
// If parts throw, the exception of the first is rethrown.
void parallel_for(int64_t count, absl::FunctionRef<void(Part)> body);

// For items of uneven cost: each thread takes the next item when it is free. If items throw, the exception of the
// first is rethrown.
void parallel_for_each(int64_t count, absl::FunctionRef<void(int64_t item, int thread)> body);

}  // namespace cnnbench
