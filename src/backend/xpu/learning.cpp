#include <cmath>

#include "backend/reference/ops.h"
#include "backend/xpu/ops.h"

namespace cnnbench::xpu {
namespace {

using Algorithm = Script::Algorithm;
using Port = ApplyGradients;
using Rule = Optimizer::Rule;

bool has_trust(const ApplyGradients& op, const Segment& segment) {
  return op.optimizer.rule == Rule::kLars && segment.has_trust;
}

// A rate for each segment, from the sums of its squares. The host works them out, with the l2 loss and the count.
View write_rates(const ApplyGradients& op, const Region& region, Script& script) {
  const int64_t count = op.segments.size();
  const View squares = script.scratch(2, count), rates = script.scratch(1, count);
  for (int64_t i = 0; i < count; ++i) {
    const Segment& segment = op.segments[i];
    const auto sum_squares = [&](int input, int64_t place) {
      const View values = script.input(input).part(segment.offset, 1, segment.size);
      script.scope([&] { script.sum_all(script.unary(Algorithm::eltwise_square, values), squares.part(place, 1, 1)); });
    };
    if (segment.decayed || has_trust(op, segment)) sum_squares(Port::kWeights, i);
    if (has_trust(op, segment)) sum_squares(Port::kGradients, count + i);
  }
  std::vector views{squares,
                    rates,
                    script.input(Port::kRate),
                    script.input(Port::kLossScale),
                    script.output(Port::kL2Loss),
                    script.output(Port::kNewUpdates)};
  if (region.inputs.size() > Port::kFinite) views.push_back(script.input(Port::kFinite));
  script.on_host(views, [op, count, flag = views.back().dtype](const std::vector<void*>& host) {
    const auto floats = [&](int view) { return static_cast<float*>(host[view]); };
    const float *sums = floats(0), rate = *floats(2), scale = *floats(3);
    int64_t& updates = *static_cast<int64_t*>(host[5]);
    double decayed = 0;
    for (int64_t i = 0; i < count; ++i) {
      decayed += op.segments[i].decayed ? sums[i] : 0;
      floats(1)[i] =
          rate * (op.optimizer.rule == Rule::kAdam ? op.optimizer.start_up_factor(updates)
                  : has_trust(op, op.segments[i])  ? op.optimizer.trust(sums[i], sums[count + i] / scale / scale)
                                                   : 1);
    }
    *floats(4) = op.optimizer.weight_decay * decayed / 2;
    const bool is_finite = host.size() == 6 || load_element(flag, host[6], 0) != 0;
    updates += is_finite ? 1 : 0;
    return is_finite;
  });
  return rates;
}

// Turns the gradient `g` into the change of the weights. `m` and `v` are the first and second slot.
void write_change(const Optimizer& o, const View& rate, const View& g, const View& m, const View& v, Script& script) {
  const auto decay_and_add = [&](const View& slot, float keep, const View& term) {
    return script.add(script.scale(slot, keep, slot), term, slot);
  };
  const auto update_mean_square = [&] {
    const View square = script.unary(Algorithm::eltwise_square, g);
    decay_and_add(v, o.decay, script.scale(square, 1 - o.decay, square));
    return square;  // Free for other use.
  };
  switch (o.rule) {
    case Rule::kSgd:
      script.multiply(g, rate, g);
      break;
    case Rule::kMomentum:
      decay_and_add(m, o.momentum, g);
      script.multiply(o.nesterov ? script.add(g, script.scale(m, o.momentum), g) : m, rate, g);
      break;
    case Rule::kRmsProp: {
      const View root = update_mean_square();
      script.unary(Algorithm::eltwise_sqrt, script.scale(v, 1, root, o.epsilon), root);
      script.copy(decay_and_add(m, o.momentum, script.divide(script.multiply(g, rate, g), root, g)), g);
      break;
    }
    case Rule::kAdam: {
      const View root = update_mean_square();
      script.scale(script.unary(Algorithm::eltwise_sqrt, v, root), 1, root, o.epsilon);
      decay_and_add(m, o.momentum, script.scale(g, 1 - o.momentum, g));
      script.divide(script.multiply(m, rate, g), root, g);
      break;
    }
    case Rule::kLars:
      script.copy(decay_and_add(m, o.momentum, script.multiply(g, rate, g)), g);
  }
}

}  // namespace

bool write(const SoftmaxLoss& op, const Region& region, Script& script) {
  const View logits = script.copy(script.input(0));
  const int64_t batch = logits.rows, classes = logits.columns;
  const auto by_example = [&](const View& x) { return script.sum(x, batch, 1); };
  const auto score = [&](SoftmaxLoss::Score which, const View& x) {
    script.sum_all(x, script.output(0).part(which, 1, 1));
  };

  std::vector<float> numbers(logits.size());
  for (int64_t i = 0; i < logits.size(); ++i) numbers[i] = i % classes;
  const View labels = script.copy(script.input(1).part(0, batch, 1));
  const View one_hot = script.binary(Algorithm::binary_eq, script.constant(numbers, batch), labels);
  const View is_labelled = by_example(one_hot);
  const View target =
      script.multiply(script.scale(one_hot, 1 - op.label_smoothing, {}, op.label_smoothing / classes), is_labelled);

  const View logs = script.scratch(batch, classes);
  script.run(dnnl::softmax_forward::primitive_desc(onednn::engine(), dnnl::prop_kind::forward_inference,
                                                   Algorithm::softmax_log, logits.desc(), logs.desc(), 1,
                                                   onednn::planned_scratch()),
             {{DNNL_ARG_SRC, logits}, {DNNL_ARG_DST, logs}});
  score(SoftmaxLoss::kLoss, script.scale(by_example(script.multiply(logs, target)), -1));
  score(SoftmaxLoss::kExamples, is_labelled);

  const View own = by_example(script.multiply(logits, one_hot));  // NaN if any logit of the example is.
  const View counts = script.multiply(script.binary(Algorithm::binary_eq, own, own), is_labelled);
  const View greater = by_example(script.binary(Algorithm::binary_gt, logits, own));
  for (const auto& [which, top] : {std::pair{SoftmaxLoss::kTop1, 1.0F}, {SoftmaxLoss::kTop5, 5.0F}})
    score(which, script.multiply(script.binary(Algorithm::binary_lt, greater, script.constant({top})), counts));

  const View gradient = script.multiply(script.unary(Algorithm::eltwise_exp, logs), is_labelled);
  script.scale(script.subtract(gradient, target, gradient), 1.0F / batch, gradient);
  if (region.inputs.size() > 2) script.multiply(gradient, script.input(2), gradient);
  script.copy(gradient, script.output(1));
  return true;
}

// Its outputs lie where its inputs do.
bool write(const ApplyGradients& op, const Region& region, Script& script) {
  const Optimizer& optimizer = op.optimizer;
  const View rates = write_rates(op, region, script);
  const int64_t arena = region.inputs[Port::kWeights].elements();
  for (int64_t i = 0; const Segment& segment : op.segments) {
    script.scope([&] {
      const auto in = [&](const View& view, int64_t row = 0) {
        return view.part(row * arena + segment.offset, 1, segment.size);
      };
      const View weights = in(script.output(Port::kNewWeights)), slots = script.output(Port::kNewSlots);
      const View g = script.divide(in(script.input(Port::kGradients)), script.input(Port::kLossScale));
      if (segment.decayed) script.scope([&] { script.add(g, script.scale(weights, optimizer.weight_decay), g); });
      if (std::isfinite(optimizer.clip)) script.unary(Algorithm::eltwise_clip, g, g, -optimizer.clip, optimizer.clip);
      write_change(optimizer, rates.part(i++, 1, 1), g, in(slots), in(slots, 1), script);
      script.subtract(weights, g, weights);
    });
  }
  return true;
}

// Only a finite number less itself is 0.
bool write(const AllFinite& /*op*/, const Region& /*region*/, Script& script) {
  const View sum = script.sum_all(script.subtract(script.input(0), script.input(0)));
  script.copy(script.binary(Algorithm::binary_eq, sum, sum), script.output(0));
  return true;
}

bool write(const UpdateLossScale& op, const Region& region, Script& script) {
  script.on_host({script.output(0), script.output(1), script.input(2)}, [=](const std::vector<void*>& host) {
    std::vector<reference::Tensor> tensors;
    tensors.reserve(host.size());
    for (size_t i = 0; i < host.size(); ++i) tensors.emplace_back(region.inputs[i], host[i]);
    reference::run(op, tensors, tensors);
    return true;
  });
  return true;
}

}  // namespace cnnbench::xpu
