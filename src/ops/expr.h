#pragma once

// Lets an op's decompose() rule read like its formula. Each operator on an Expr adds one primitive to a graph.
//
// The rule gets each input as an fp32 matrix with a column for each channel; only 64-bit counters keep their type.
// It returns a matrix for each output, which is then converted to that output's type.

#include "ops/op.h"

namespace cnnbench {

class Expr {
 public:
  // `layer` must outlive it.
  Expr(GraphBuilder& graph, Value value, std::string_view layer = "") : graph_(&graph), value_(value), layer_(layer) {}

  Value value() const { return value_; }
  int64_t rows() const { return graph_->type(value_).shape[0]; }
  int64_t columns() const { return graph_->type(value_).shape[1]; }
  int64_t size() const { return rows() * columns(); }

  // Applies an op to this and to `others`.
  Expr apply(const Op& op, const Exprs& others = {}) const {
    Values inputs{value_};
    for (const Expr& other : others) inputs.push_back(other.value_);
    return {*graph_, graph_->apply(std::string(layer_), op, inputs), layer_};
  }
  Expr linear(double factor, double shift) const { return apply(Unary{Unary::Function::kLinear, factor, shift}); }
  // A Binary can broadcast only its second operand.
  Expr commute(Binary::Function function, const Expr& other) const {
    return size() < other.size() ? other.apply(Binary{function}, {*this}) : apply(Binary{function}, {other});
  }

 private:
  GraphBuilder* graph_;
  Value value_;
  std::string_view layer_;
};

inline Expr operator+(Expr a, Expr b) { return a.commute(Binary::Function::kAdd, b); }
inline Expr operator*(Expr a, Expr b) { return a.commute(Binary::Function::kMultiply, b); }
inline Expr operator-(Expr a, Expr b) { return a.apply(Binary{Binary::Function::kSubtract}, {b}); }
inline Expr operator/(Expr a, Expr b) { return a.apply(Binary{Binary::Function::kDivide}, {b}); }
inline Expr equal(Expr a, Expr b) { return a.commute(Binary::Function::kEqual, b); }
inline Expr greater(Expr a, Expr b) { return a.apply(Binary{Binary::Function::kGreater}, {b}); }

inline Expr operator+(Expr x, double shift) { return x.linear(1, shift); }
inline Expr operator-(double number, Expr x) { return x.linear(-1, number); }
inline Expr operator*(double factor, Expr x) { return x.linear(factor, 0); }
inline Expr pow(Expr x, double power) { return x.apply(Unary{Unary::Function::kPower, power}); }
inline Expr sqrt(Expr x) { return pow(x, 0.5); }
inline Expr clip(Expr x, double low, double high) { return x.apply(Unary{Unary::Function::kClip, low, high}); }
inline Expr exp(Expr x) { return x.apply(Unary{Unary::Function::kExp}); }
inline Expr log(Expr x) { return x.apply(Unary{Unary::Function::kLog}); }

inline Expr sum_each_row(Expr x) { return x.apply(Reduce{Reduce::Function::kSum, x.rows(), 1}); }
inline Expr sum_each_column(Expr x) { return x.apply(Reduce{Reduce::Function::kSum, 1, x.columns()}); }
inline Expr concat(const Exprs& parts) { return parts[0].apply(Concat{}, {parts.begin() + 1, parts.end()}); }

// It adds in stages, so that the rounding error does not grow with the size.
inline Expr sum_all(Expr x) {
  constexpr int64_t kRun = 512;
  const int64_t runs = x.size() / kRun, rest = x.size() % kRun;
  if (runs < 2) return x.apply(Reduce{Reduce::Function::kSum, 1, 1});
  const Expr sum = sum_all(sum_each_row(x.apply(View{0, {runs, kRun}})));
  return rest == 0 ? sum : sum + sum_all(x.apply(View{runs * kRun, {1, rest}}));
}

}  // namespace cnnbench
