#pragma once

#include <array>

#include "backend/cpu/channel_scratch.h"
#include "backend/cpu/conv/tiling.h"

// The SIMD half of our convolutions. Each function runs on all threads, in the best instruction set of the CPU.
namespace cnnbench::cpu {

// The columns of the register tile.
int64_t panel_width();
bool can_multiply_pairs();

// A tensor, and the batch norm and activation that it goes through as it is read, if `scale` is not null.
struct Source {
  const void* data = nullptr;
  DType dtype = DType::kF32;
  const float* mean = nullptr;
  const float* scale = nullptr;
  const float* beta = nullptr;
  Clamp clamp{Activation::kNone};
};

// What becomes of the sums of products as they are written. Its tensors are alike, and all but `result` may be null.
struct Ending {
  enum class Kind {
    kActivate,    // result = clamp(sum + bias)
    kStatistics,  // result = sum. The totals are of it and of its square.
    kGradient,    // result = sum + addend, or 0 where the activation cut off. The totals are of it and of it times
                  // (x - mean). That activation is `clamp` with the output y, or else that of x.
  };

  std::array<const void*, 4> tensors() const { return {result, x.data, y, addend}; }

  Kind kind = Kind::kActivate;
  void* result;
  DType dtype = DType::kF32;
  Clamp clamp{Activation::kNone};
  const float* bias = nullptr;
  const void* addend = nullptr;
  const void* y = nullptr;
  Source x;
  ChannelScratch totals{0, nullptr};  // Added to.
};

void pack_filter(const Convolving& plan, const float* filter, float* packed);
void convolve(const Convolving& plan, const Source& source, const float* packed_filter, const Ending& ending,
              float* scratch);
void correlate(const Correlating& plan, const Source& x, const Source& dy, float* dfilter, float* scratch);

}  // namespace cnnbench::cpu
