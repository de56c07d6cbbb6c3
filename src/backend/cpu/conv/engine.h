#pragma once

// The SIMD half of our convolutions. Each function runs on all threads, in the best instruction set of the CPU.

#include <array>

#include "backend/cpu/conv/grouped_tiling.h"
#include "backend/cpu/kernels/channel_scratch.h"

namespace cnnbench::cpu {

// Returns the number of columns of the register tile.
int64_t panel_width();
int64_t vector_width();
bool can_multiply_pairs();
// Measures the operations a second that all threads together do from registers: in fp32, or in pairs of bf16.
double measure_peak_flops(bool pairs);
// Runs `work` on all threads, which returns how many operations it did. Other load can only slow it, so the result is
// the best rate of several bursts.
double best_rate_of(absl::FunctionRef<double()> work);
// Returns Highway's name for the instruction set in use.
const char* instruction_set();

// A 1x1 convolution in fp32 that a depthwise convolution computes as it loads.
struct Expansion {
  const ForwardTiling& plan;
  const float* packed_filter;
  const float* bias;
};

// An input tensor. If `scale` is not null, a batch norm and an activation are applied as it is read.
struct Source {
  const void* data = nullptr;
  DType dtype = DType::kF32;
  const float* mean = nullptr;
  const float* scale = nullptr;
  const float* beta = nullptr;
  Activation activation = Activation::kNone;
  // If x is not null, `data` is a batch norm's dz instead. It is read as scale * dz + beta - slope * (x - mean).
  const void* x = nullptr;
  const float* slope = nullptr;
  const Expansion* expansion = nullptr;  // If not null, `data` is its input, and the activation follows it.
  // If not null, it has a factor for each channel of each picture. Only 1x1 convolutions apply it.
  const float* gates = nullptr;
  int64_t picture_pixels = 0;
};

// The work that is applied to the sums as they are written. Its tensors have the same type and shape, and all except
// `result` may be null.
struct Epilogue {
  enum class Kind {
    kActivate,    // result = activation(sum + bias + addend)
    kStatistics,  // result = sum. The totals are of it and of its square.
    kGradient,    // result = the activation's gradient of sum + addend. The totals are of it and of it times
                  // (x - mean). That gradient reads y, or else x after its batch norm.
  };

  // These are worth prefetching.
  std::array<const void*, 4> tensors() const {
    return {streams || result == addend ? nullptr : result, x.data, y, addend};
  }

  Kind kind = Kind::kActivate;
  void* result;
  DType dtype = DType::kF32;
  Activation activation = Activation::kNone;
  const float* bias = nullptr;
  const void* addend = nullptr;
  const void* y = nullptr;
  Source x;
  ChannelScratch totals{0, nullptr};  // The kernel adds to these.
  bool clears_totals = false;         // If true, it first sets them to zero, which saves a parallel loop.
  // If true, the result goes straight to memory. An ordinary store first reads each cache line that it will replace.
  bool streams = false;
};

void pack_filter(const ForwardTiling& plan, const float* filter, float* packed);
void convolve(const ForwardTiling& plan, const Source& source, const float* packed_filter, const Epilogue& epilogue,
              float* scratch);
void compute_filter_gradient(const FilterGradientTiling& plan, const Source& x, const Source& dy, float* dfilter,
                             float* scratch);

// These do the same for depthwise and grouped convolutions. A backward plan can also write the filter's gradient, with
// the epilogue's x as the layer's input. With no filter and no result, it writes only that.
void pack_filter(const GroupedTiling& plan, const float* filter, float* packed);
void convolve(const GroupedTiling& plan, const Source& source, const float* packed_filter, const Epilogue& epilogue,
              float* scratch, float* dfilter);
// Adds up the threads' partial gradients.
void unpack_gradient(const GroupedTiling& plan, float* partials, float* dfilter);

}  // namespace cnnbench::cpu
