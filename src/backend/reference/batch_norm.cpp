#include <cmath>

#include "backend/reference/ops.h"

namespace cnnbench::reference {

Statistics statistics_of(const Tensor& tensor) {
  const std::vector<double> x = tensor.values();
  const int64_t channels = tensor.channels();
  const int64_t rows = tensor.rows();
  std::vector<double> mean(channels);
  std::vector<double> variance(channels);
  for (int64_t i = 0; i < std::ssize(x); ++i) mean[i % channels] += x[i] / rows;
  for (int64_t i = 0; i < std::ssize(x); ++i) variance[i % channels] += std::pow(x[i] - mean[i % channels], 2) / rows;
  return {mean, variance};
}

void run(const BatchNorm& op, Tensors in, Tensors out) {
  const std::vector<double> x = in[0].values();
  const Tensor &gamma = in[1], &beta = in[2];
  const int64_t channels = in[0].channels();
  const auto [mean, variance] = statistics_of(in[0]);
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    const int64_t c = i % channels;
    const double normal = (x[i] - mean[c]) / std::sqrt(variance[c] + op.epsilon);
    out[0].set(i, activate(op.activation, gamma[c] * normal + beta[c] + (op.residual ? in[3][i] : 0)));
  }
  out[1].set_all(mean);
  out[2].set_all(variance);
}

void run(const BatchNormGrad& op, Tensors in, Tensors out) {
  const Tensor &dy = in[0], &x = in[1], &gamma = in[2], &beta = in[3], &mean = in[4], &variance = in[5];
  const int64_t channels = x.channels();
  const int64_t rows = x.rows();

  std::vector<double> normal(x.size());
  std::vector<double> dz(x.size());  // The gradient before the activation.
  std::vector<double> dgamma(channels);
  std::vector<double> dbeta(channels);
  for (int64_t i = 0; i < std::ssize(dz); ++i) {
    const int64_t c = i % channels;
    normal[i] = (x[i] - mean[c]) / std::sqrt(variance[c] + op.epsilon);
    const double y = op.residual ? in[6][i] : gamma[c] * normal[i] + beta[c];
    dz[i] = activation_gradient(op.activation, dy[i] + (op.summed ? in[7][i] : 0), y);
    dgamma[c] += dz[i] * normal[i];
    dbeta[c] += dz[i];
  }

  for (int64_t i = 0; i < std::ssize(dz); ++i) {
    const int64_t c = i % channels;
    const double through_statistics = (dbeta[c] + normal[i] * dgamma[c]) / rows;
    out[0].set(i, gamma[c] / std::sqrt(variance[c] + op.epsilon) * (dz[i] - through_statistics));
  }
  out[1].set_all(dgamma);
  out[2].set_all(dbeta);
  if (op.residual) out[3].set_all(dz);
}

void run(const UpdateMovingStatistics& op, Tensors in, Tensors out) {
  const double unbias = op.samples > 1 ? op.samples / (op.samples - 1.0) : 1;
  for (int64_t c = 0; c < in[0].size(); ++c) {
    out[0].set(c, op.decay * in[0][c] + (1 - op.decay) * in[2][c]);
    out[1].set(c, op.decay * in[1][c] + (1 - op.decay) * in[3][c] * unbias);
  }
}

void run(const BatchNormInference& op, Tensors in, Tensors out) {
  const Tensor &x = in[0], &gamma = in[1], &beta = in[2], &mean = in[3], &variance = in[4];
  set_each(out[0], [&](int64_t i) {
    const int64_t c = i % x.channels();
    const double normal = (x[i] - mean[c]) / std::sqrt(variance[c] + op.epsilon);
    return activate(op.activation, gamma[c] * normal + beta[c] + (op.residual ? in[5][i] : 0));
  });
}

void run(const FoldBatchNorm& op, Tensors in, Tensors out) {
  const Tensor &filter = in[0], &gamma = in[1], &beta = in[2], &mean = in[3], &variance = in[4];
  std::vector<double> scale = gamma.values();
  for (int64_t c = 0; c < std::ssize(scale); ++c) scale[c] /= std::sqrt(variance[c] + op.epsilon);
  set_each(out[0], [&](int64_t i) { return filter[i] * scale[i % scale.size()]; });
  set_each(out[1], [&](int64_t c) { return ((in.size() > 5 ? in[5][c] : 0) - mean[c]) * scale[c] + beta[c]; });
}

}  // namespace cnnbench::reference
