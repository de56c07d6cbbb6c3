#pragma once

#include <limits>
#include <string>
#include <string_view>

#include "graph/value.h"

namespace cnnbench {

enum class Activation { kNone, kRelu, kRelu6 };

std::string_view format_as(Activation activation);

// Every activation clamps to an interval. Its gradient passes where the result is not at either end.
struct Clamp {
  explicit Clamp(Activation activation)
      : low(activation == Activation::kNone ? -kInfinity : 0), high(activation == Activation::kRelu6 ? 6 : kInfinity) {}

  static constexpr float kInfinity = std::numeric_limits<float>::infinity();
  float low;
  float high;
};

// x -> y
struct Activate {
  Activation activation;

  std::string_view type() const { return format_as(activation); }
  Types infer(const Types& inputs) const;
  Gradients gradients(Graph& graph, const Node& node, Value dy) const;
  Overwrites overwrites() const { return {{0, 0}}; }
};

// dy, y -> dx
struct ActivateGrad {
  Activation activation;

  std::string_view type() const { return activation == Activation::kRelu6 ? "Relu6Grad" : "ReluGrad"; }
  Types infer(const Types& inputs) const;
  Overwrites overwrites() const { return {{0, 0}}; }
};

// a, b -> a + b
struct Add {
  std::string_view type() const { return "AddV2"; }
  Types infer(const Types& inputs) const;
  Gradients gradients(Graph& graph, const Node& node, Value dy) const;
  Overwrites overwrites() const { return {{0, 0}}; }
};

// x, bias -> y
struct BiasAdd {
  std::string_view type() const { return "BiasAdd"; }
  Types infer(const Types& inputs) const;
  Gradients gradients(Graph& graph, const Node& node, Value dy) const;
  Overwrites overwrites() const { return {{0, 0}}; }
};

// dy -> dbias. With an activation, which it first takes dy back through: dy, y -> dbias, dx.
struct BiasGrad {
  Activation activation = Activation::kNone;

  std::string_view type() const { return "BiasAddGrad"; }
  Types infer(const Types& inputs) const;
  std::string attributes() const { return std::string(format_as(activation)); }
  Overwrites overwrites() const { return activation == Activation::kNone ? Overwrites{} : Overwrites{{0, 1}}; }
};

// x -> y, rounded to the nearest value of another floating-point type.
struct Cast {
  DType to;

  std::string_view type() const { return "Cast"; }
  Types infer(const Types& inputs) const;
  Gradients gradients(Graph& graph, const Node& node, Value dy) const;
};

}  // namespace cnnbench
