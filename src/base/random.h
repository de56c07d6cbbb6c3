#pragma once

// Provides reproducible random numbers and hashes.

#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

namespace cnnbench {

// A hash that is the same on every machine and in every release.
uint64_t stable_hash(std::string_view text);

// Counter-based random numbers (SplitMix64). A stream is named by a seed and a path of keys, as in
// `Random(seed) / "crop" / position`, so what it yields never depends on threads or on draws from other streams.
class Random {
 public:
  explicit constexpr Random(uint64_t seed) : key_(mix(seed + kIncrement)) {}

  constexpr Random operator/(uint64_t key) const { return Random(key_ ^ mix(key + kIncrement)); }
  Random operator/(std::string_view key) const { return *this / stable_hash(key); }

  constexpr uint64_t bits() { return mix(key_ + ++counter_ * kIncrement); }
  constexpr void skip(uint64_t draws) { counter_ += draws; }
  // In [low, high).
  constexpr double uniform(double low = 0, double high = 1) { return low + (high - low) * ((bits() >> 11) * 0x1p-53); }
  // In [0, count).
  int64_t below(int64_t count) { return bits() % count; }
  // Draws from the standard normal distribution, and redraws values beyond two standard deviations.
  float truncated_normal();

  template <class T>
  void shuffle(std::span<T> items) {
    for (int64_t left = items.size(); left > 1; --left) std::swap(items[left - 1], items[below(left)]);
  }

 private:
  static constexpr uint64_t kIncrement = 0x9E3779B97F4A7C15;

  static constexpr uint64_t mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
    return x ^ (x >> 31);
  }

  uint64_t key_;
  uint64_t counter_ = 0;
};

// Fills `values` in parallel, starting at draw number `first`. The result does not depend on the number of threads.
void fill_truncated_normal(std::span<float> values, Random random, float mean, float deviation, int64_t first = 0);

}  // namespace cnnbench
