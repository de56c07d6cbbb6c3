#pragma once

// ChannelScratch lays out the scratch space of a kernel that computes per-channel sums. Each thread has two partial
// sums per channel, both in float and in double, and all threads share a few more floats per channel. Each array is
// padded to whole cache lines and whole vectors.

#include <algorithm>
#include <cstdint>

#include "base/parallel.h"
#include "base/tensor_type.h"

namespace cnnbench::cpu {

class ChannelScratch {
 public:
  static constexpr int kSharedArrays = 3;

  ChannelScratch(int64_t channels, void* memory)
      : channels_(channels), width_(round_up(channels, 32)), memory_(memory) {}

  static int64_t bytes(int64_t channels) {
    return ChannelScratch(channels, nullptr).width_ * (kSharedArrays + kFloatsPerThread * thread_count()) *
           sizeof(float);
  }

  int64_t width() const { return width_; }
  float* shared(int array) const { return static_cast<float*>(memory_) + array * width_; }
  // The second sum of a channel is width() elements after the first.
  float* recent_sums(int thread) const { return shared(kSharedArrays + kFloatsPerThread * thread); }
  double* sums(int thread) const { return reinterpret_cast<double*>(recent_sums(thread) + 2 * width_); }

  void clear(int thread) const { std::fill_n(sums(thread), 2 * width_, 0.0); }
  void clear() const {
    parallel_for(thread_count(), [&](Part part) { clear(part.index); });
  }

  // Calls finish(channel, first, second) with the totals of all threads, which are added in thread order.
  template <class Finish>
  void for_each_total(Finish finish) const {
    const int threads = thread_count();
    parallel_for(channels_, [&](Part part) {
      for (int64_t c = part.begin; c < part.end; ++c) {
        double first = 0;
        double second = 0;
        for (int thread = 0; thread < threads; ++thread) {
          first += sums(thread)[c];
          second += sums(thread)[width_ + c];
        }
        finish(c, first, second);
      }
    });
  }

 private:
  static constexpr int kFloatsPerThread = 2 + 4;

  int64_t channels_;
  int64_t width_;
  void* memory_;
};

}  // namespace cnnbench::cpu
