#include "ops/rules.h"

namespace cnnbench {
namespace {

// It computes in double, as 1 - decay^t would lose most of its digits in fp32.
Expr bias_correction(const Optimizer& o, Expr updates) {
  const Expr t = updates.apply(Cast{DType::kF64}) + 1;
  const auto rest = [&](double base) { return 1 - exp(std::log(base) * t); };
  return (sqrt(rest(o.decay)) / rest(o.momentum)).apply(Cast{DType::kF32});
}

// Where either norm is 0, both sides of the fraction become 1.
Expr trust(const Optimizer& o, Expr weights, Expr gradients) {
  const Expr w = sqrt(sum_all(weights * weights)), g = sqrt(sum_all(gradients * gradients));
  const Expr applies = greater(w, 0 * w) * greater(g, 0 * g);
  return (Optimizer::kTrustCoefficient * w * applies + (1 - applies)) /
         ((g + o.weight_decay * w) * applies + (1 - applies));
}

}  // namespace

std::vector<Optimizer::Slot> Optimizer::slots() const {
  switch (rule) {
    case Rule::kMomentum:
      return {{"momentum"}};
    case Rule::kRmsProp:
      return {{"rmsprop_momentum"}, {"rmsprop_mean_square", 1}};
    case Rule::kAdam:
      return {{"adam_mean"}, {"adam_mean_square"}};
    case Rule::kLars:
      return {{"lars_momentum"}};
    case Rule::kSgd:
      break;
  }
  return {};
}

Types AllReduce::infer(const InputTypes& in) const { return {only_type(in)}; }

std::string_view ApplyGradients::label() const {
  constexpr std::array kNames{"ApplyGradientDescent", "ApplyMomentum", "ApplyRMSProp", "ApplyAdam", "ApplyLARS"};
  return kNames[static_cast<size_t>(optimizer.rule)];
}

Types ApplyGradients::infer(const InputTypes& in) const {
  const TensorType& weights = in[kWeights];
  require(in[kGradients] == weights, "needs a gradient for each weight");
  require(in[kSlots].shape == Shape{std::ssize(optimizer.slots()), weights.elements()}, "needs a row for each slot");
  require(in[kUpdates].dtype == DType::kI64, "counts updates in 64 bits");
  require(in[kLossScale].elements() == 1, "needs one loss scale");
  for (const Segment& segment : segments) require(segment.rate < in[kRate].elements(), "needs each segment's rate");
  require(segments.empty() || segments.back().offset + segments.back().size <= weights.elements(),
          "needs segments within the weights");
  return {weights, in[kSlots], in[kUpdates], {weights.dtype, {}}};
}

Exprs ApplyGradients::decompose(const Inputs<Expr>& in) const {
  const Optimizer& o = optimizer;
  const int64_t size = in[kWeights].size(), slots = in[kSlots].rows();
  const Expr rates = o.rule == Optimizer::Rule::kAdam ? in[kRate] * bias_correction(o, in[kUpdates]) : in[kRate];
  // Returns a range of the weights and of each slot, padded to three with the weights.
  const auto old_state = [&](int64_t first, int64_t count) {
    Exprs state(3, in[kWeights].apply(View{first, {1, count}}));
    for (int slot = 0; slot < slots; ++slot) state[1 + slot] = in[kSlots].apply(View{slot * size + first, {1, count}});
    return state;
  };
  std::array<Exprs, 3> parts;
  int64_t done = 0;
  const auto append = [&](const Exprs& state) {
    for (int i = 0; i <= slots && state[0].size() > 0; ++i) parts[i].push_back(state[i]);
    done += state[0].size();
  };
  Expr squares = 0 * in[kLossScale];
  for (const Segment& segment : segments) {
    append(old_state(done, segment.offset - done));
    Exprs state = old_state(segment.offset, segment.size);
    const View own{segment.rate, {1, 1}};
    const Expr w = state[0], rate = rates.apply(own);
    Expr g = in[kGradients].apply(View{segment.offset, {1, segment.size}}) / in[kLossScale];
    const Expr own_rate = o.rule == Optimizer::Rule::kLars && segment.is_kernel ? rate * trust(o, w, g) : rate;
    if (segment.decayed) squares = squares + sum_all(w * w), g = g + o.weight_decay * w;
    const Expr kept =
        segment.is_kernel && o.decoupled_decay != 0 ? w - w * (o.decoupled_decay * in[kRate].apply(own)) : w;
    state[0] = kept - o.step(own_rate, std::isfinite(o.clip) ? clip(g, -o.clip, o.clip) : g, state[1], state[2]);
    append(state);
  }
  append(old_state(done, size - done));
  parts[1].insert(parts[1].end(), parts[2].begin(), parts[2].end());
  const auto if_finite = [&](Expr updated, In old) {
    return in.has(kFinite) ? in[kFinite].apply(Select{}, {updated, in[old]}) : updated;
  };
  return {if_finite(concat(parts[0]), kWeights),
          slots == 0 ? in[kSlots] : if_finite(concat(parts[1]).apply(View{0, {slots, size}}), kSlots),
          if_finite(in[kUpdates] + 1, kUpdates), o.weight_decay / 2 * squares};
}

Types MovingAverage::infer(const InputTypes& in) const {
  require(in[kDecay] == TensorType{DType::kF32, {}}, "needs one fp32 number as its decay");
  return {common_type({in[kAverage], in[kValues]})};
}

Exprs MovingAverage::decompose(const Inputs<Expr>& in) const {
  return {in[kValues] + (in[kAverage] - in[kValues]) * in[kDecay]};
}

Types AllFinite::infer(const InputTypes& in) const {
  require_count(in, 1);
  return {{DType::kI32, {}}};
}

// x - x is 0 for a finite number and else NaN, which is not equal to itself.
Exprs AllFinite::decompose(const Inputs<Expr>& in) const {
  const Expr sum = sum_all(in[kX] - in[kX]);  // NOLINT(misc-redundant-expression)
  return {equal(sum, sum)};
}

Types UpdateLossScale::infer(const InputTypes& in) const {
  require_count(in, 3);
  return {in[kScale], in[kGoodSteps]};
}

}  // namespace cnnbench
