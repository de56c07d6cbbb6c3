#pragma once

#include <array>
#include <limits>
#include <string>
#include <string_view>

#include "base/random.h"
#include "graph/value.h"

namespace cnnbench {

enum class Activation { kNone, kRelu, kRelu6 };

std::string_view format_as(Activation activation);

// Every activation clamps to an interval. Its gradient passes where the result is not at either end.
struct Clamp {
  constexpr Clamp(float from, float to) : low(from), high(to) {}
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

// a, b -> activation(a + b)
struct Add {
  Activation activation = Activation::kNone;

  std::string attributes() const { return std::string(format_as(activation)); }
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

// x[, scale] -> y, rounded to the nearest value of another floating-point type.
// It is first multiplied or divided by the scale, if there is one. That form has no gradient.
struct Cast {
  DType to;
  bool divides = false;

  constexpr float factor(const float* scale) const { return scale == nullptr ? 1 : divides ? 1 / *scale : *scale; }

  std::string_view type() const { return "Cast"; }
  Types infer(const Types& inputs) const;
  Gradients gradients(Graph& graph, const Node& node, Value dy) const;
};

// RGB bytes -> (byte - mean) / deviation, by colour
struct ScalePixels {
  std::array<float, 3> mean;
  std::array<float, 3> deviation;
  DType to = DType::kF32;

  std::string_view type() const { return "Cast"; }
  Types infer(const Types& inputs) const;
  Gradients gradients(Graph& /*graph*/, const Node& /*node*/, Value /*dy*/) const { return {}; }
};

// x, position -> x / keep with probability `keep`, else 0
// `position` is that of the batch's first example in the stream. The mask is a function of it, so the gradient is the
// same op again, and no mask is stored.
struct Dropout {
  float keep;
  Random random;

  // The draws for the example at a position, one for each of its elements in turn.
  constexpr Random draws_for(int64_t position) const { return random / position; }
  constexpr float next_factor(Random& draws) const { return draws.uniform() < keep ? 1 / keep : 0; }

  std::string_view type() const { return "Dropout"; }
  Types infer(const Types& inputs) const;
  Gradients gradients(Graph& graph, const Node& node, Value dy) const;
  Overwrites overwrites() const { return {{0, 0}}; }
};

}  // namespace cnnbench
