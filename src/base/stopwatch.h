#pragma once

#include <chrono>

namespace cnnbench {

// Since an arbitrary moment that all threads share.
inline double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// In the seconds of seconds_now().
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
