#pragma once

// A GPU has no instruction that divides integers. A Divisor divides a number below 2^31 with one multiplication.

#include <bit>

#include "backend/cuda/kernels/launch.h"

namespace cnnbench::cuda {

class Divisor {
 public:
  explicit Divisor(int64_t divisor)
      : value(divisor),
        shift_(std::bit_width<uint32_t>(divisor - 1)),
        multiplier_((((int64_t{1} << shift_) - divisor) << 32) / divisor + 1) {}

  struct Split {
    int quotient;
    int remainder;
  };

  DEVICE int into(uint32_t n) const { return (static_cast<uint32_t>(uint64_t{n} * multiplier_ >> 32) + n) >> shift_; }
  DEVICE Split split(int n) const { return {into(n), n - into(n) * value}; }

  int value;

 private:
  int shift_;
  uint32_t multiplier_;
};

}  // namespace cnnbench::cuda
