#pragma once

// The simple ops on matrices that other ops decompose into. Imported models use them for any formula that has no op of
// its own, so they have gradients.

#include "ops/value.h"

namespace cnnbench {

// The elements of x from `first` on, in another shape. It copies nothing and needs no kernel. Models use it too, so a
// view of all of x has a gradient.
struct View {
  static constexpr In kX{0};
  static constexpr Out kY{0};

  int64_t first;
  Shape shape;

  std::string_view label() const { return "Reshape"; }
  Types infer(const InputTypes& in) const;
  Gradients gradients(GraphBuilder& graph, const Node& node, Value dy) const;
};

struct Unary {
  static constexpr In kX{0};
  static constexpr Out kY{0};

  // They are a x + b; x to the power of a; x clipped to [a, b]; exp(x); log(x); and tanh(x).
  enum class Function { kLinear, kPower, kClip, kExp, kLog, kTanh };
  Function function;
  double a = 0;
  double b = 0;

  double operator()(double x) const;

  std::string_view label() const { return "Unary"; }
  Types infer(const InputTypes& in) const;
  Gradients gradients(GraphBuilder& graph, const Node& node, Value dy) const;
  Overwrites overwrites() const { return {{kX, kY}}; }
};

// If b has only one row or one column, that is used for all of a's. A comparison gives 1 or 0.
struct Binary {
  static constexpr In kA{0}, kB{1};
  static constexpr Out kY{0};

  enum class Function { kAdd, kSubtract, kMultiply, kDivide, kEqual, kGreater, kMax };
  Function function;

  double operator()(double a, double b) const;

  std::string_view label() const { return "Binary"; }
  Types infer(const InputTypes& in) const;
  Gradients gradients(GraphBuilder& graph, const Node& node, Value dy) const;
  Overwrites overwrites() const { return {{kA, kY}}; }
};

// Reduces x to one row, one column, or one element.
struct Reduce {
  static constexpr In kX{0};
  static constexpr Out kY{0};

  enum class Function { kSum, kMax };
  Function function;
  int64_t rows;
  int64_t columns;

  std::string_view label() const { return "Reduce"; }
  Types infer(const InputTypes& in) const;
  Gradients gradients(GraphBuilder& graph, const Node& node, Value dy) const;
};

// The softmax of each row.
struct Softmax {
  static constexpr In kX{0};
  static constexpr Out kY{0};

  std::string_view label() const { return "Softmax"; }
  Types infer(const InputTypes& in) const;
  Gradients gradients(GraphBuilder& graph, const Node& node, Value dy) const;
  Exprs decompose(const Inputs<Expr>& in) const;
};

// Says where the elements of one matrix for each picture and head lie in a tensor.
struct MatrixStack {
  int64_t rows;
  int64_t columns;
  int64_t first;
  int64_t picture_step;
  int64_t head_step;
  int64_t row_step;
  int64_t column_step = 1;

  constexpr MatrixStack transposed() const {
    return {columns, rows, first, picture_step, head_step, column_step, row_step};
  }
  constexpr int64_t index(int64_t picture, int64_t head, int64_t row, int64_t column) const {
    return first + picture * picture_step + head * head_step + row * row_step + column * column_step;
  }
};

// y = a * b for each picture and head. The matrices of y must fill it. For gradients, so must those of a and b.
struct BatchedProduct {
  static constexpr In kA{0}, kB{1};
  static constexpr Out kY{0};

  int64_t pictures;
  int64_t heads;
  MatrixStack a;
  MatrixStack b;
  MatrixStack y;
  int64_t columns;  // The result has this many.

  std::string_view label() const { return "BatchMatMul"; }
  Types infer(const InputTypes& in) const;
  Gradients gradients(GraphBuilder& graph, const Node& node, Value dy) const;
  int64_t flops() const { return 2 * pictures * heads * y.rows * y.columns * a.columns; }
};

// Gives a if the one element of the condition is not 0, and else b.
struct Select {
  static constexpr In kCondition{0}, kA{1}, kB{2};
  static constexpr Out kY{0};

  std::string_view label() const { return "Select"; }
  Types infer(const InputTypes& in) const;
};

}  // namespace cnnbench
