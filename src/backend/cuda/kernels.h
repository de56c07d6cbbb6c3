#pragma once

// Our own GPU kernels, for all ops except plain convolutions. They compute in fp32 whatever the stored type.
// Sums use no atomics and are partitioned by the shape alone, so they give the same bits on every run and every GPU.

#include "backend/kernel.h"

namespace cnnbench::cuda {

// A kernel reads its scratch space right after it has written it. If that is small, it stays in the GPU's cache.
inline int64_t scratch_traffic(int64_t bytes) { return bytes > (32 << 20) ? 2 * bytes : 0; }

// One launch of an op. Each `run` queues its kernels on the stream and returns.
struct Call {
  const OpSignature& signature;
  const Operands& io;
  Stream& stream;
};

void run(const BatchNorm& op, const Call& call);
void run(const BatchNormGrad& op, const Call& call);
void run(const BatchNormInference& op, const Call& call);
void run(const ResidualNorm& op, const Call& call);
void run(const MaskedNormGrad& op, const Call& call);
void run(const ProjectionGrad& op, const Call& call);
void run(const NormMaxPool& op, const Call& call);
void run(const NormMaxPoolGrad& op, const Call& call);
void run(const UpdateMovingStatistics& op, const Call& call);
void run(const FusedConvolution& op, const Call& call);
void run(const FusedGradFilter& op, const Call& call);
void run(const FusedGradInput& op, const Call& call);
void run(const Moments& op, const Call& call);
void run(const LayerNorm& op, const Call& call);
void run(const LayerNormGrad& op, const Call& call);
void run(const BypassedLayerNormGrad& op, const Call& call);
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
void run(const ScaleChannels& op, const Call& call);
void run(const ScaleGrad& op, const Call& call);
void run(const FusedSqueeze& op, const Call& call);
void run(const FusedExcite& op, const Call& call);
void run(const FusedGateGrad& op, const Call& call);
void run(const FusedExciteGrad& op, const Call& call);
void run(const SoftmaxLoss& op, const Call& call);
void run(const ApplyGradients& op, const Call& call);
void run(const AllFinite& op, const Call& call);
void run(const UpdateLossScale& op, const Call& call);
void run(const Unary& op, const Call& call);
void run(const Binary& op, const Call& call);
void run(const Reduce& op, const Call& call);
void run(const BatchedProduct& op, const Call& call);
void run(const Select& op, const Call& call);
void run(const Transpose& op, const Call& call);

// Ops without an overload here take every shape.
bool supports(const FusedConvolution& op, const OpSignature& signature);
bool supports(const FusedGradFilter& op, const OpSignature& signature);
bool supports(const FusedGradInput& op, const OpSignature& signature);
bool supports(const ResidualNorm& op, const OpSignature& signature);
bool supports(const ProjectionGrad& op, const OpSignature& signature);
bool supports(const NormMaxPool& op, const OpSignature& signature);
bool supports(const NormMaxPoolGrad& op, const OpSignature& signature);

// Ops without an overload here need no scratch space.
int64_t scratch_bytes(const BatchNorm& op, const OpSignature& signature);
int64_t scratch_bytes(const BatchNormGrad& op, const OpSignature& signature);
int64_t scratch_bytes(const MaskedNormGrad& op, const OpSignature& signature);
int64_t scratch_bytes(const ProjectionGrad& op, const OpSignature& signature);
int64_t scratch_bytes(const NormMaxPoolGrad& op, const OpSignature& signature);
int64_t scratch_bytes(const FusedConvolution& op, const OpSignature& signature);
int64_t scratch_bytes(const FusedGradFilter& op, const OpSignature& signature);
int64_t scratch_bytes(const FusedGradInput& op, const OpSignature& signature);
int64_t scratch_bytes(const Moments& op, const OpSignature& signature);
int64_t scratch_bytes(const LayerNormGrad& op, const OpSignature& signature);
int64_t scratch_bytes(const BypassedLayerNormGrad& op, const OpSignature& signature);
int64_t scratch_bytes(const AveragePool& op, const OpSignature& signature);
int64_t scratch_bytes(const ScaleGrad& op, const OpSignature& signature);
int64_t scratch_bytes(const FusedSqueeze& op, const OpSignature& signature);
int64_t scratch_bytes(const FusedGateGrad& op, const OpSignature& signature);
int64_t scratch_bytes(const FusedExciteGrad& op, const OpSignature& signature);
int64_t scratch_bytes(const BiasGrad& op, const OpSignature& signature);
int64_t scratch_bytes(const LrnGrad& op, const OpSignature& signature);
int64_t scratch_bytes(const SoftmaxLoss& op, const OpSignature& signature);
int64_t scratch_bytes(const ApplyGradients& op, const OpSignature& signature);

// The bytes of further passes over the operands. Ops without an overload here make one pass over each.
int64_t repeated_bytes(const BatchNorm& op, const OpSignature& signature);
int64_t repeated_bytes(const BatchNormGrad& op, const OpSignature& signature);
int64_t repeated_bytes(const MaskedNormGrad& op, const OpSignature& signature);
int64_t repeated_bytes(const ProjectionGrad& op, const OpSignature& signature);
int64_t repeated_bytes(const NormMaxPoolGrad& op, const OpSignature& signature);
int64_t repeated_bytes(const FusedGradInput& op, const OpSignature& signature);
int64_t repeated_bytes(const LayerNormGrad& op, const OpSignature& signature);
int64_t repeated_bytes(const BypassedLayerNormGrad& op, const OpSignature& signature);
int64_t repeated_bytes(const FusedExciteGrad& op, const OpSignature& signature);
int64_t repeated_bytes(const ApplyGradients& op, const OpSignature& signature);

// Writes the GPU's clock, in seconds.
void write_time(double* seconds, Stream& stream);

void run_with_residual(const BatchNormGrad& op, const Call& call);

// These are the fast paths for a window that is the whole picture.
void average_each_picture(const AveragePool& op, const Call& call);
void spread_over_each_picture(const AveragePoolGrad& op, const Call& call);

// The next few serve attention.

// Our own attention, for heads of 64 channels in 16 bits. Two of a head's matrices must fit in a block's shared memory.
struct FusedAttention {
  bool is_possible() const;
  int64_t gradient_scratch_bytes() const;
  void run(const Attention& op, const Operands& io, Stream& stream) const;
  void run(const AttentionGrad& op, const Operands& io, Stream& stream) const;

  AttentionShape shape;
  DType dtype;
  int most_shared_bytes;
};

// The layout of attention's operands for cuBLASLt: one dense matrix for each picture and head. Its rows and columns are
// padded with zeros to a multiple of 8, as tensor cores want rows that are aligned to 16 bytes.
struct Heads {
  AttentionShape shape;
  DType dtype;

  constexpr int64_t count() const { return shape.batch * shape.heads; }
  constexpr int64_t tokens() const { return round_up(shape.tokens, 8); }
  constexpr int64_t size() const { return round_up(shape.head_size, 8); }
};

// Each token holds `parts` vectors for each head. In `matrices`, all those of one part come before the next part.
void split_heads(const Heads& heads, int parts, const void* tokens, void* matrices, Stream& stream);
void join_heads(const Heads& heads, int parts, const void* matrices, void* tokens, Stream& stream);
// Writes the softmax of each row of scores, which are in fp32. The padding gets no weight.
void write_weights(const Heads& heads, const void* scores, void* weights, Stream& stream);
// Does the same, and also turns the fp32 gradient of the weights into that of the scores.
void write_weights_and_gradient(const Heads& heads, const void* scores, const void* dweights, void* weights,
                                void* dscores, Stream& stream);

// The rest serve cuDNN's convolutions.

// The layout of a convolution's operands for cuDNN. The filter is outputs, H, W, inputs, in the activations' type.
// Tensor cores waste most of their width on a picture's three channels. So the input may be padded with zero channels,
// and each square of pixels may become one pixel (space-to-depth), which also removes the stride.
struct Packing {
  ConvolutionShape shape;
  DType dtype;
  int64_t square;    // The side of those squares: 1, or the stride.
  int64_t channels;  // The channels that each output then reads, including the zeros.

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

// How pictures are stored before they are packed. Each value becomes (value - mean) / deviation.
struct PixelFormat {
  DType dtype;
  std::array<float, 3> mean{};
  std::array<float, 3> deviation{1, 1, 1};
};

// It needs one group of at most 3 channels. The packed channels must be a multiple of 4, and fewer than 2^33 in all.
void pack_input(const Packing& packing, const PixelFormat& format, const void* x, void* packed, Stream& stream);

// Works in place.
void add_bias_and_activate(const TensorType& type, void* y, const float* bias, Activation activation, Stream& stream);

// Writes the batch norm in the form x * scale + shift, in fp16.
void write_scale_and_shift(const Norm& norm, int64_t channels, void* scale, void* shift, Stream& stream);
// The gamma and beta turn each x into the fp16 number just below 0. cuDNN does not say what its ReLU does at 0 itself.
struct EngineVectors {
  float* inverse_deviation;
  float* gamma;
  float* beta;
};
void write_engine_vectors(const Norm& norm, int64_t channels, const EngineVectors& vectors, Stream& stream);
// Turns the per-channel sums and sums of squares into means and variances, in place.
void finish_statistics(const TensorType& type, float* sums, float* squares, Stream& stream);
// These turn the gradient before a batch norm's activation into the gradients of the inputs. It is in kDresidual if the
// op has a residual, and else in kDx. The sums of the block's own batch norm must be known.
void finish_norm_gradient(const FusedGradInput& op, const Call& call);
void finish_norm_gradient(const ProjectionGrad& op, const Call& call);

}  // namespace cnnbench::cuda
