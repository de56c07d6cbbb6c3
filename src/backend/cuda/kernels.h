#pragma once

#include "backend/kernel.h"

// Our own GPU kernels, for all that is not a convolution. They compute in fp32 whatever the stored type. Sums use no
// atomics and are cut by the shape alone, so they give the same bits on every run and every GPU.
namespace cnnbench::cuda {

// One launch of an op. Each `run` queues its kernels on the stream and returns.
struct Call {
  const Region& region;
  const Operands& io;
  Stream& stream;
};

void run(const BatchNorm& op, const Call& call);
void run(const BatchNormGrad& op, const Call& call);
void run(const BatchNormInference& op, const Call& call);
void run(const UpdateMovingStatistics& op, const Call& call);
void run(const FoldBatchNorm& op, const Call& call);
void run(const Activate& op, const Call& call);
void run(const ActivateGrad& op, const Call& call);
void run(const Add& op, const Call& call);
void run(const BiasAdd& op, const Call& call);
void run(const BiasGrad& op, const Call& call);
void run(const Cast& op, const Call& call);
void run(const ScalePixels& op, const Call& call);
void run(const Dropout& op, const Call& call);
void run(const Concat& op, const Call& call);
void run(const Slice& op, const Call& call);
void run(const Lrn& op, const Call& call);
void run(const LrnGrad& op, const Call& call);
void run(const MaxPool& op, const Call& call);
void run(const MaxPoolGrad& op, const Call& call);
void run(const AveragePool& op, const Call& call);
void run(const AveragePoolGrad& op, const Call& call);
void run(const SoftmaxLoss& op, const Call& call);
void run(const ApplyGradients& op, const Call& call);
void run(const AllFinite& op, const Call& call);
void run(const UpdateLossScale& op, const Call& call);

// The ops that have none of these need no scratch space.
int64_t scratch_bytes(const BatchNorm& op, const Region& region);
int64_t scratch_bytes(const BatchNormGrad& op, const Region& region);
int64_t scratch_bytes(const BiasGrad& op, const Region& region);
int64_t scratch_bytes(const LrnGrad& op, const Region& region);
int64_t scratch_bytes(const SoftmaxLoss& op, const Region& region);
int64_t scratch_bytes(const ApplyGradients& op, const Region& region);

// The rest serve cuDNN's convolutions.

// How a convolution's operands lie for cuDNN: the filter as outputs, H, W, inputs, in the type of the activations.
// Tensor cores waste most of their width on a picture's three channels. So the input may get channels of zeros, and
// squares of its pixels may become one pixel with their channels side by side, which also takes the stride away.
struct Packing {
  ConvolutionShape shape;
  DType dtype;
  int64_t square;    // The side of those squares: 1, or the stride.
  int64_t channels;  // That each output then reads, the zeros included.

  constexpr int64_t packed_size(const Slide& slide) const { return divide_up(slide.size, square); }
  // With squares, the padding is stored too.
  constexpr int64_t packed_input(const Slide& slide) const {
    return square == 1 ? slide.input : slide.output + packed_size(slide) - 1;
  }
  constexpr int64_t packed_fan_in() const {
    return packed_size(shape.window.rows) * packed_size(shape.window.columns) * channels;
  }
};

void pack_filter(const Packing& packing, const void* filter, void* packed, Stream& stream);
void unpack_filter(const Packing& packing, const void* packed, void* filter, Stream& stream);
// For one group, and channels that are a multiple of 4.
void pack_input(const Packing& packing, const void* x, void* packed, Stream& stream);

// In place.
void add_bias_and_activate(const TensorType& type, void* y, const float* bias, Activation activation, Stream& stream);

// The vectors of a batch norm.
struct Norm {
  const float* gamma;
  const float* beta;
  const float* mean;
  const float* variance;
  float epsilon;
};

// From four inputs in a row.
inline Norm norm_from(const Operands& io, int first, float epsilon) {
  return {io.input<float>(first), io.input<float>(first + 1), io.input<float>(first + 2), io.input<float>(first + 3),
          epsilon};
}

// The norm as x * scale + shift, in fp16.
void write_scale_and_shift(const Norm& norm, int64_t channels, void* scale, void* shift, Stream& stream);
void write_inverse_deviation(const Norm& norm, int64_t channels, float* result, Stream& stream);
// In place: the sums of a tensor's channels and of their squares become its means and variances.
void finish_statistics(const TensorType& type, float* sums, float* squares, Stream& stream);
// In place: the gradient before a batch norm's activation becomes that of its input.
void finish_norm_gradient(const TensorType& type, const Norm& norm, const void* x, const float* dgamma,
                          const float* dbeta, void* gradient, Stream& stream);

}  // namespace cnnbench::cuda
