#pragma once

// Small graphs with awkward shapes, for the ops that have gradients. Each is written once, and serves the tests of the
// gradient rules, the tests of every kernel, and 'cnnbench check'.

#include <span>

#include "graph/graph.h"

namespace cnnbench {

struct CaseBuilder {
  DType dtype;
  Graph graph;

  Value input(const std::string& name, const Shape& shape) { return graph.load(name, {dtype, shape}); }
  Value weights(const std::string& name, const Shape& shape) {
    return graph.load(name, {dtype == DType::kF64 ? dtype : DType::kF32, shape});
  }
  Value apply(Op op, Values inputs) { return graph.apply("case", std::move(op), std::move(inputs)); }
  int64_t channels(Value x) const { return graph.type(x).channels(); }

  Value conv(const Shape& shape, int64_t outputs, Extent size, int64_t stride, Padding padding, int64_t groups = 1,
             bool dense = false);
  Value bias(Value x) { return apply(BiasAdd{}, {x, weights("bias", {channels(x)})}); }
  Value relu(Value x, Activation activation = Activation::kRelu) { return apply(Activate{activation}, {x}); }
  Value norm(const Shape& shape, const Op& op = BatchNorm{1e-3F});
  Value residual(Value x) { return apply(Add{}, {x, input("residual", graph.type(x).shape)}); }
  // For ops that are nearly linear for small values.
  Value frozen_norm(Value x);
  Value doubled(Value x, int times);
  // Gives values of up to 4, which reach both bends of the hard activations.
  Value curved(Activation activation) { return relu(doubled(input("x", {2, 3, 5, 37}), 2), activation); }
  Value attention(const AttentionShape& shape) { return apply(Attention{shape}, {input("x", shape.input_shape())}); }
  Value dropout(const Shape& shape, const Dropout& op) {
    return apply(op, {input("x", shape), graph.load("position", {DType::kI64, {}})});
  }
  template <class Pool>
  Value pool(const Shape& shape, int64_t size, int64_t stride, Padding padding) {
    const Value x = input("x", shape);
    return apply(Pool{{graph.type(x), size, stride, padding}}, {x});
  }
};

struct Case {
  const char* name;
  Value (*build)(CaseBuilder&);
};

std::span<const Case> gradient_cases();

// Stores "y", and each input's gradient under the input's name with the prefix "d".
Graph with_gradients(const Case& test, DType dtype, bool fused);

}  // namespace cnnbench
