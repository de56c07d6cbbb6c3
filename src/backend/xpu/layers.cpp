#include "backend/xpu/ops.h"

namespace cnnbench::xpu {
namespace {

// As a product with a band of ones. oneDNN's own backward pass of LRN is wrong for this radius under AVX-512.
View sum_neighbours(const View& x, Script& script) {
  std::vector<float> ones(x.columns * x.columns);
  for (int64_t i = 0; i < std::ssize(ones); ++i) ones[i] = std::abs(i / x.columns - i % x.columns) <= Lrn::kRadius;
  const View band = script.constant(ones, x.columns), sums = script.scratch(x.rows, x.columns);
  script.run(
      dnnl::matmul::primitive_desc(onednn::engine(), x.desc(), band.desc(), sums.desc(), onednn::planned_scratch()),
      {{DNNL_ARG_SRC, x}, {DNNL_ARG_WEIGHTS, band}, {DNNL_ARG_DST, sums}});
  return sums;
}

// What Lrn raises to a power and divides by.
View lrn_bases(const View& x, Script& script) {
  return script.scale(sum_neighbours(script.multiply(x, x), script), Lrn::kAlpha, {}, 1);
}

View times_lrn_factor(const View& x, const View& bases, Script& script) {
  return script.multiply(x, script.unary(Script::Algorithm::eltwise_pow, bases, {}, 1, -Lrn::kPower));
}

}  // namespace

bool write(const Concat& op, const Region& region, Script& script) {
  const View y = script.output(0);
  int64_t first = 0;
  const auto append = [&](const View& part) {
    script.copy(part, y.some_columns(first, part.columns));
    first += part.columns;
  };
  const auto append_zeros = [&](int64_t count) {
    if (count > 0) append(script.constant(std::vector<float>(y.rows * count), y.rows));
  };
  append_zeros(op.zeros_before);
  for (int i = 0; i < std::ssize(region.inputs); ++i) append(script.input(i));
  append_zeros(op.zeros_after);
  return true;
}

bool write(const Slice& op, const Region& /*region*/, Script& script) {
  script.copy(script.input(0).some_columns(op.first, op.count), script.output(0));
  return true;
}

bool write(const Cast& op, const Region& region, Script& script) {
  View x = script.input(0);
  if (region.inputs.size() > 1) {
    x = script.copy(x);
    op.divides ? script.divide(x, script.input(1), x) : script.multiply(x, script.input(1), x);
  }
  script.copy(x, script.output(0));
  return true;
}

bool write(const ScalePixels& op, const Region& /*region*/, Script& script) {
  const View x = script.copy(script.input(0));
  script.subtract(x, script.constant({op.mean.begin(), op.mean.end()}), x);
  script.divide(x, script.constant({op.deviation.begin(), op.deviation.end()}), x);
  script.copy(x, script.output(0));
  return true;
}

bool write(const BiasGrad& op, const Region& /*region*/, Script& script) {
  const View dy = script.input(0);
  script.sum(dy.dtype == DType::kF32 ? dy : script.copy(dy), 1, dy.columns, script.output(0));
  return op.activation == Activation::kNone;
}

bool write(const Dropout& op, const Region& region, Script& script) {
  const View x = script.copy(script.input(0)), mask = script.scratch(x.rows, x.columns);
  const int64_t batch = region.inputs[0].shape[0], each = x.size() / batch;
  script.on_host({script.input(1), mask}, [=](const std::vector<void*>& host) {
    auto* factor = static_cast<float*>(host[1]);
    for (int64_t n = 0; n < batch; ++n) {
      Random draws = op.draws_for(*static_cast<const int64_t*>(host[0]) + n);
      for (int64_t i = 0; i < each; ++i) *factor++ = op.next_factor(draws);
    }
    return true;
  });
  script.copy(script.multiply(x, mask, x), script.output(0));
  return true;
}

bool write(const Lrn& /*op*/, const Region& /*region*/, Script& script) {
  const View x = script.copy(script.input(0));
  script.copy(times_lrn_factor(x, lrn_bases(x, script), script), script.output(0));
  return true;
}

bool write(const LrnGrad& /*op*/, const Region& /*region*/, Script& script) {
  const View x = script.copy(script.input(1)), bases = lrn_bases(x, script);
  const View direct = times_lrn_factor(script.copy(script.input(0)), bases, script);
  const View through_bases =
      script.multiply(sum_neighbours(script.divide(script.multiply(direct, x), bases), script), x);
  script.copy(script.add(direct, script.scale(through_bases, -2 * Lrn::kAlpha * Lrn::kPower)), script.output(0));
  return true;
}

bool write(const UpdateMovingStatistics& op, const Region& /*region*/, Script& script) {
  const double unbias = op.samples > 1 ? op.samples / (op.samples - 1.0) : 1;
  for (const int i : {0, 1}) {
    const View old = script.scale(script.input(i), op.decay);
    script.add(old, script.scale(script.input(2 + i), (1 - op.decay) * (i == 0 ? 1 : unbias)), script.output(i));
  }
  return true;
}

}  // namespace cnnbench::xpu
