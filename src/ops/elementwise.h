#pragma once

// Ops that compute each element of their result from the same element of their inputs, and their gradients.

#include <array>
#include <string>

#include "base/random.h"
#include "ops/activation.h"
#include "ops/value.h"

namespace cnnbench {

struct Activate {
  static constexpr In kX{0};
  static constexpr Out kY{0};

  Activation activation;

  std::string_view label() const { return format_as(activation); }
  Types infer(const InputTypes& in) const;
  Gradients gradients(GraphBuilder& graph, const Node& node, Value dy) const;
  Overwrites overwrites() const { return {{kX, kY}}; }
};

// kSaved is the activation's input or its output, whichever its gradient needs.
struct ActivateGrad {
  static constexpr In kDy{0}, kSaved{1};
  static constexpr Out kDx{0};

  Activation activation;

  std::string label() const { return std::string(format_as(activation)) + "Grad"; }
  Types infer(const InputTypes& in) const;
  Overwrites overwrites() const { return {{kDy, kDx}}; }
};

// y = activation(a + b), where the activation is a clamp.
struct Add {
  static constexpr In kA{0}, kB{1};
  static constexpr Out kY{0};

  Activation activation = Activation::kNone;

  std::string_view label() const { return "AddV2"; }
  Types infer(const InputTypes& in) const;
  Gradients gradients(GraphBuilder& graph, const Node& node, Value dy) const;
  Overwrites overwrites() const { return {{kA, kY}}; }
};

struct BiasAdd {
  static constexpr In kX{0}, kBias{1};
  static constexpr Out kY{0};

  std::string_view label() const { return "BiasAdd"; }
  Types infer(const InputTypes& in) const;
  Gradients gradients(GraphBuilder& graph, const Node& node, Value dy) const;
  Overwrites overwrites() const { return {{kX, kY}}; }
};

// With an activation, it first applies that activation's gradient to dy. Only then does it write dx and read kY, which
// is the tensor that this gradient needs.
struct BiasGrad {
  static constexpr In kDy{0}, kY{1};
  static constexpr Out kDbias{0}, kDx{1};

  Activation activation = Activation::kNone;

  std::string_view label() const { return "BiasAddGrad"; }
  Types infer(const InputTypes& in) const;
  Exprs decompose(const Inputs<Expr>& in) const;
  Overwrites overwrites() const { return activation == Activation::kNone ? Overwrites{} : Overwrites{{kDy, kDx}}; }
};

// Rounds to the nearest value of another type. If there is a scale, it first multiplies or divides by that. That form
// has no gradient.
struct Cast {
  static constexpr In kX{0}, kScale{1};
  static constexpr Out kY{0};

  DType to;
  bool divides = false;

  constexpr float factor(const float* scale) const { return scale == nullptr ? 1 : divides ? 1 / *scale : *scale; }

  std::string_view label() const { return "Cast"; }
  Types infer(const InputTypes& in) const;
  Gradients gradients(GraphBuilder& graph, const Node& node, Value dy) const;
  // Only for the form with a scale.
  Exprs decompose(const Inputs<Expr>& in) const;
};

// Turns RGB bytes into (byte - mean) / deviation, with a mean and a deviation for each colour.
struct ScalePixels {
  static constexpr In kX{0};
  static constexpr Out kY{0};

  std::array<float, 3> mean;
  std::array<float, 3> deviation;
  DType to = DType::kF32;

  std::string_view label() const { return "Cast"; }
  Types infer(const InputTypes& in) const;
  Exprs decompose(const Inputs<Expr>& in) const;
};

// y is x / keep with probability `keep`, and else 0. The mask is a function of kPosition, which is the place of the
// batch's first example in the stream. So the gradient is the same op again, and no mask is stored.
struct Dropout {
  static constexpr In kX{0}, kPosition{1};
  static constexpr Out kY{0};

  float keep;
  Random random;
  bool drops_examples = false;  // If true, an example's first draw decides for all its elements (stochastic depth).

  // Returns the random stream for the example at a position. Each element takes one draw, in order.
  constexpr Random draws_for(int64_t position) const { return random / position; }
  constexpr float next_factor(Random& draws) const { return draws.uniform() < keep ? 1 / keep : 0; }

  std::string_view label() const { return "Dropout"; }
  Types infer(const InputTypes& in) const;
  Gradients gradients(GraphBuilder& graph, const Node& node, Value dy) const;
  Overwrites overwrites() const { return {{kX, kY}}; }
};

}  // namespace cnnbench
