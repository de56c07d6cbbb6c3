#include "base/parallel.h"

#include <exception>
#include <limits>
#include <memory>
#include <mutex>

#include <omp.h>
#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include "base/cores.h"

namespace cnnbench {
namespace {

// Arithmetic on denormals is many times slower, which would make speed depend on the data.
void flush_denormals() {
#if defined(__x86_64__)
  _mm_setcsr(_mm_getcsr() | 0x8040);  // Flush to zero; denormals are zero.
#elif defined(__aarch64__)
  __builtin_aarch64_set_fpcr(__builtin_aarch64_get_fpcr() | (1U << 24));
#endif
}

// Carries an exception out of a parallel region.
class FirstException {
 public:
  template <class Function>
  void guard(int64_t item, Function function) {
    try {
      function();
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (item < item_) item_ = item, exception_ = std::current_exception();
    }
  }

  void rethrow() const {
    if (exception_) std::rethrow_exception(exception_);
  }

 private:
  std::mutex mutex_;
  int64_t item_ = std::numeric_limits<int64_t>::max();
  std::exception_ptr exception_;
};

thread_local std::shared_ptr<const NumaNodes> pool_nodes;
thread_local PartTimer* part_timer = nullptr;

int node_of_thread(const NumaNodes& nodes, int thread, int threads) {
  int64_t cores = 0;
  for (const std::vector<int>& node : nodes) cores += node.size();
  int node = 0;
  for (int64_t core = cores * thread / threads; core >= std::ssize(nodes[node]); ++node) core -= nodes[node].size();
  return node;
}

// Each parallel_for calls this, because OpenMP starts new threads after a library has used fewer.
void stay_on_node(const std::shared_ptr<const NumaNodes>& nodes) {
  thread_local std::pair<std::shared_ptr<const NumaNodes>, int> bound_for;
  const int thread = omp_get_thread_num(), threads = omp_get_num_threads();
  if (!nodes || thread == 0 || (bound_for.first == nodes && bound_for.second == threads)) return;
  bound_for = {nodes, threads};
  bind_to_cores((*nodes)[node_of_thread(*nodes, thread, threads)]);
}

}  // namespace

void set_thread_count(int threads) {
  thread_local int last_count = 0;
  if (std::exchange(last_count, threads) == threads) return;
  omp_set_dynamic(0);
  omp_set_num_threads(threads);
#pragma omp parallel
  flush_denormals();
}

int thread_count() { return omp_get_max_threads(); }

std::vector<int> node_of_each_thread(const NumaNodes& nodes, int threads) {
  std::vector<int> result(threads);
  for (int thread = 0; thread < threads; ++thread) result[thread] = node_of_thread(nodes, thread, threads);
  return result;
}

void keep_threads_on(NumaNodes nodes) { pool_nodes = std::make_shared<const NumaNodes>(std::move(nodes)); }

std::vector<int> nodes_of_pool() {
  return pool_nodes ? node_of_each_thread(*pool_nodes, thread_count()) : std::vector<int>();
}

PartTimer::PartTimer() { part_timer = this; }
PartTimer::~PartTimer() { part_timer = nullptr; }

void parallel_for(int64_t count, absl::FunctionRef<void(Part)> body) {
  const int parts = thread_count();
  const auto run_part = [&](int index) { body({index, count * index / parts, count * (index + 1) / parts}); };
  if (part_timer != nullptr) {
    for (int index = 0; index < parts; ++index) {
      const Stopwatch stopwatch;
      run_part(index);
      part_timer->parts.push_back(stopwatch.interval());
    }
    return;
  }
  const std::shared_ptr<const NumaNodes>& nodes = pool_nodes;
  FirstException first;
#pragma omp parallel for schedule(static)
  for (int index = 0; index < parts; ++index) {
    stay_on_node(nodes);
    first.guard(index, [&] { run_part(index); });
  }
  first.rethrow();
}

void parallel_for_each(int64_t count, absl::FunctionRef<void(int64_t, int)> body) {
  FirstException first;
#pragma omp parallel for schedule(dynamic)
  for (int64_t item = 0; item < count; ++item) first.guard(item, [&] { body(item, omp_get_thread_num()); });
  first.rethrow();
}

}  // namespace cnnbench
