#pragma once

#include <string>
#include <string_view>
#include <variant>

#include "graph/ops/batch_norm.h"
#include "graph/ops/chained.h"
#include "graph/ops/channels.h"
#include "graph/ops/convolution.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/loss.h"
#include "graph/ops/pooling.h"
#include "graph/ops/update.h"

namespace cnnbench {

// An op is a plain struct of attributes, with its rules as members:
//
//   type()           Its name, which is TensorFlow's where TensorFlow has the op.
//   infer(inputs)    The types of its outputs. Throws if the inputs do not fit.
//   gradients(graph, node, dy)
//                    If differentiable: adds the nodes that turn the gradient of the first output into the inputs'.
//   attributes()     If it has attributes that bear on a kernel's speed or result: those, as text.
//   flops()          If it is a matrix product at heart: its multiplications and additions.
//   overwrites()     If it can work in place: how.
using Op = std::variant<Convolution, ConvolutionGradInput, ConvolutionGradFilter, BatchNorm, BatchNormGrad,
                        UpdateMovingStatistics, BatchNormInference, FoldBatchNorm, Concat, Slice, Lrn, LrnGrad, Dropout,
                        Add, BiasAdd, BiasGrad, Activate, ActivateGrad, Cast, MaxPool, MaxPoolGrad, AveragePool,
                        AveragePoolGrad, SoftmaxLoss, ApplyGradients, AllFinite, UpdateLossScale, ScalePixels,
                        ChainedConvolution, ChainedGradFilter, ChainedGradInput, MaskedGradInput>;

std::string_view type_of(const Op& op);
std::string attributes_of(const Op& op);
int64_t flops_of(const Op& op);
Overwrites overwrites_of(const Op& op);

}  // namespace cnnbench
