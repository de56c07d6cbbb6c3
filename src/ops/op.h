#pragma once

// The list of all ops. An op is a plain struct of attributes, with its operands' names and its rules as members:
//
//   label()          Its name in logs and records, which is TensorFlow's where TensorFlow has the op. Nothing may
//                    depend on it, as several ops share a label.
//   infer(inputs)    The types of its outputs. It throws if the inputs do not fit.
//
// These rules are optional:
//
//   gradients(graph, node, dy)
//                    Adds the nodes that turn the gradient of the first output into those of the inputs.
//   decompose(inputs)
//                    The op in terms of simpler ones, for back ends that have no kernel for it. See ops/expr.h.
//   flops()          The multiplications and additions of an op that is a matrix product.
//   overwrites()     How it can work in place.
//   kIsOptional      Marks an op that only a rewrite or int8 needs, so that a back end may do without it.

#include <string>
#include <variant>

#include "ops/attention.h"
#include "ops/channels.h"
#include "ops/convolution.h"
#include "ops/elementwise.h"
#include "ops/excitation.h"
#include "ops/fused_convolution.h"
#include "ops/fused_norm.h"
#include "ops/loss.h"
#include "ops/normalization.h"
#include "ops/pooling.h"
#include "ops/primitives.h"
#include "ops/quantized.h"
#include "ops/rearrangement.h"
#include "ops/update.h"

namespace cnnbench {

using Op =
    std::variant<Convolution, ConvolutionGradInput, ConvolutionGradFilter, BatchNorm, BatchNormGrad,
                 UpdateMovingStatistics, BatchNormInference, FoldBatchNorm, Concat, Slice, Lrn, LrnGrad, Dropout, Add,
                 BiasAdd, BiasGrad, Activate, ActivateGrad, Cast, MaxPool, MaxPoolGrad, AveragePool, AveragePoolGrad,
                 SoftmaxLoss, AllReduce, ApplyGradients, AllFinite, UpdateLossScale, ScalePixels, FusedConvolution,
                 FusedGradFilter, FusedGradInput, MaskedGradInput, View, Unary, Binary, Reduce, Select, LayerNorm,
                 LayerNormGrad, Moments, ScaleChannels, ScaleGrad, FusedSqueeze, FusedExcite, FusedGateGrad,
                 FusedExciteGrad, Attention, AttentionGrad, BatchedProduct, GradientOnLoad, MovingAverage,
                 ResidualConvolution, GatedConvolution, ExpandedDepthwise, Softmax, Transpose, Repeat, Quantize,
                 Dequantize, QuantizedConvolution, QuantizedMaxPool, ResidualNorm, ResidualOnLoad, MaskedNormGrad,
                 ProjectionGrad, NormMaxPool, NormMaxPoolGrad, BypassedLayerNormGrad>;

// The name of the op's struct and the value of every field. Two ops are the same exactly if these are equal.
std::string identity_of(const Op& op);
std::string label_of(const Op& op);
int64_t flops_of(const Op& op);
Overwrites overwrites_of(const Op& op);

// The parts of a training step. Each can also run alone, as all that passes between them is stored.
enum class Stage { kGradients, kExchange, kUpdate };

struct Node {
  Op op;
  Values inputs;
  Values outputs;
  std::string layer;  // As "conv2/block1/a". Gradient nodes share their layer's name.
  Stage stage = Stage::kGradients;

  Value operator[](In input) const { return inputs.at(input.index); }
  Value operator[](Out output) const { return outputs.at(output.index); }
};

// The part of a Graph that rules may use.
class GraphBuilder {
 public:
  // Appends a node and returns its outputs. Throws std::logic_error if the inputs break the op's shape rule.
  virtual Values add(const std::string& layer, Op op, Values inputs) = 0;
  Value apply(const std::string& layer, Op op, Values inputs) {
    return add(layer, std::move(op), std::move(inputs))[0];
  }
  // It returns a copy, as adding a node would move what a reference points to.
  virtual TensorType type(Value value) const = 0;

 protected:
  ~GraphBuilder() = default;
};

}  // namespace cnnbench
