#pragma once

// Parallel loops on the one thread pool. It is OpenMP's, so oneDNN shares it.

#include <cstdint>
#include <vector>

#include <absl/functional/function_ref.h>

#include "base/stopwatch.h"
#include "base/topology.h"

namespace cnnbench {

// Sets how many threads serve the calling thread's parallel loops, and makes them flush denormals to zero.
void set_thread_count(int threads);
int thread_count();

// Shares out threads among the nodes by their sizes. Neighbouring threads work on neighbouring data, and stay together.
std::vector<int> node_of_each_thread(const NumaNodes& nodes, int threads);
// From now on, each thread of the caller's pool stays on its node. The caller itself stays free, because the threads
// that it starts inherit its cores. If the others fill their nodes, the system runs it in the first node.
void keep_threads_on(NumaNodes nodes);
// Returns the node of each thread of the caller's pool. It is empty if they may run anywhere.
std::vector<int> nodes_of_pool();

struct Part {
  int index;  // Below thread_count(): a key for partial results and work space.
  int64_t begin;
  int64_t end;
};

// Cuts [0, count) into thread_count() even parts, some of them perhaps empty, and runs them at once. The cut depends
// only on those two numbers, so partial sums that are added in order of index give the same bits every time.
// If parts throw, the exception of the first is rethrown.
void parallel_for(int64_t count, absl::FunctionRef<void(Part)> body);

// While it exists, the calling thread runs all parts of each parallel_for itself, and times them. That shows how evenly
// work would split among more threads than the machine has.
class PartTimer {
 public:
  PartTimer();
  ~PartTimer();
  PartTimer(const PartTimer&) = delete;
  PartTimer& operator=(const PartTimer&) = delete;

  std::vector<Interval> parts;  // Each loop adds thread_count() of them.
};

// For items of uneven cost: each thread takes the next item when it is free. If items throw, the exception of the
// first is rethrown.
void parallel_for_each(int64_t count, absl::FunctionRef<void(int64_t item, int thread)> body);

}  // namespace cnnbench
