#include "ops/rules.h"

namespace cnnbench {

Types SoftmaxLoss::infer(const InputTypes& in) const {
  require(in[kLabels] == TensorType{DType::kI32, {in[kLogits].rows()}}, "needs one label for each row of logits");
  if (in.has(kClassWeights)) require_per_channel(in, {kClassWeights}, in[kLogits].channels());
  return {{accumulator_for(in[kLogits].dtype), {kScoreCount}}, in[kLogits]};
}

Exprs SoftmaxLoss::decompose(const Inputs<Expr>& in) const {
  const Expr logits = in[kLogits], labels = in[kLabels].apply(View{0, {logits.rows(), 1}});
  const int64_t classes = logits.columns();
  Expr numbers = 0 * labels;  // Each round doubles the columns, until each row holds 0, 1, 2 and so on.
  while (numbers.columns() < classes) numbers = concat({numbers, numbers + numbers.columns()});
  const Expr one_hot = equal(numbers.apply(Slice{0, classes}), labels), is_labelled = sum_each_row(one_hot);
  const Expr weight = in.has(kClassWeights) ? sum_each_row(one_hot * in[kClassWeights]) : is_labelled;
  const Expr target = one_hot.linear(1 - label_smoothing, label_smoothing / classes) * weight;

  const Expr shifted = logits - logits.apply(Reduce{Reduce::Function::kMax, logits.rows(), 1});
  const Expr logs = shifted - log(sum_each_row(exp(shifted)));
  const Expr own = sum_each_row(logits * one_hot);  // It is NaN if any logit of the example is.
  const Expr rank = sum_each_row(greater(logits, own)), counts = equal(own, own) * is_labelled;
  const auto in_top = [&](int k) { return sum_all(counts * clip(k - rank, 0, 1)); };
  const Expr dlogits = 1.0 / logits.rows() * (exp(logs) * weight - target);
  return {concat({0 - sum_all(sum_each_row(logs * target)), in_top(1), in_top(5), sum_all(is_labelled)}),
          in.has(kLossScale) ? dlogits * in[kLossScale] : dlogits};
}

}  // namespace cnnbench
