#include "base/parallel.h"

#include <exception>
#include <limits>
#include <mutex>

#include <omp.h>
#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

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

void parallel_for(int64_t count, absl::FunctionRef<void(Part)> body) {
  const int parts = thread_count();
  FirstException first;
#pragma omp parallel for schedule(static)
  for (int index = 0; index < parts; ++index) {
    first.guard(index, [&] { body({index, count * index / parts, count * (index + 1) / parts}); });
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
