#pragma once

// Measures elapsed time in seconds.

#include <chrono>

namespace cnnbench {

// Returns the seconds since an arbitrary moment that is the same for all threads.
inline double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Both times come from seconds_now().
struct Interval {
  double start = 0;
  double end = 0;

  double seconds() const { return end - start; }
};

class Stopwatch {
 public:
  double seconds() const { return seconds_now() - start_; }
  Interval interval() const { return {start_, seconds_now()}; }

 private:
  double start_ = seconds_now();
};

}  // namespace cnnbench
