#pragma once

// Multi-head self-attention (Vaswani et al. 2017). Tokens are the pixels of an N, 1, T, C tensor.

#include <cmath>

#include "ops/primitives.h"

namespace cnnbench {

// A token of the input holds its queries, then its keys, and then its values, each as one head after the other.
struct AttentionShape {
  enum Part { kQueries, kKeys, kValues };

  int64_t batch;
  int64_t tokens;
  int64_t heads;
  int64_t head_size;

  int64_t width() const { return heads * head_size; }
  Shape input_shape() const { return {batch, 1, tokens, 3 * width()}; }
  Shape output_shape() const { return {batch, 1, tokens, width()}; }
  double scale() const { return 1 / std::sqrt(head_size); }
  // The operations of one of the matrix products, over all pictures and heads.
  int64_t product_flops() const { return 2 * batch * heads * tokens * tokens * head_size; }

  // These say where each head's matrix lies: in the input, in the output, and in a tensor of scores.
  MatrixStack input(Part part) const {
    return {tokens, head_size, part * width(), tokens * 3 * width(), head_size, 3 * width()};
  }
  MatrixStack output() const { return {tokens, head_size, 0, tokens * width(), head_size, width()}; }
  MatrixStack scores() const { return {tokens, tokens, 0, heads * tokens * tokens, tokens * tokens, tokens}; }
};

// For each head, y = softmax(scale * queries * keys') * values.
struct Attention {
  static constexpr In kX{0};
  static constexpr Out kY{0};

  AttentionShape shape;

  std::string_view label() const { return "Attention"; }
  Types infer(const InputTypes& in) const;
  Gradients gradients(GraphBuilder& graph, const Node& node, Value dy) const;
  Exprs decompose(const Inputs<Expr>& in) const;
  int64_t flops() const { return 2 * shape.product_flops(); }
};

// It computes the softmax again, so that no scores are kept. That extra product is not counted as work.
struct AttentionGrad {
  static constexpr In kDy{0}, kX{1};
  static constexpr Out kDx{0};

  AttentionShape shape;

  std::string_view label() const { return "AttentionGrad"; }
  Types infer(const InputTypes& in) const;
  Exprs decompose(const Inputs<Expr>& in) const;
  int64_t flops() const { return 4 * shape.product_flops(); }
};

}  // namespace cnnbench
