#pragma once

// The reference for batch norm and its relatives.

#include <cmath>

#include "backend/reference/elementwise.h"

namespace cnnbench::reference {

// The mean and the biased variance of each channel.
struct Statistics {
  std::vector<double> mean;
  std::vector<double> variance;
};

inline Statistics statistics_of(const Tensor& tensor) {
  const std::vector<double> x = tensor.values();
  const int64_t channels = tensor.channels();
  const int64_t rows = tensor.rows();
  std::vector<double> mean(channels);
  std::vector<double> variance(channels);
  for (int64_t i = 0; i < std::ssize(x); ++i) mean[i % channels] += x[i] / rows;
  for (int64_t i = 0; i < std::ssize(x); ++i) variance[i % channels] += std::pow(x[i] - mean[i % channels], 2) / rows;
  return {mean, variance};
}

inline void run(const Moments& op, const Tensors& t) {
  const auto [mean, variance] = statistics_of(t[op.kX]);
  t[op.kMean].set_all(mean);
  t[op.kVariance].set_all(variance);
}

inline void run(const BatchNorm& op, const Tensors& t) {
  const std::vector<double> x = t[op.kX].values();
  const Tensor &gamma = t[op.kGamma], &beta = t[op.kBeta];
  const int64_t channels = t[op.kX].channels();
  const auto [mean, variance] = statistics_of(t[op.kX]);
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    const int64_t c = i % channels;
    const double normal = (x[i] - mean[c]) / std::sqrt(variance[c] + op.epsilon);
    t[op.kY].set(i, activate(op.activation, gamma[c] * normal + beta[c] + (op.residual ? t[op.kResidual][i] : 0)));
  }
  t[op.kMean].set_all(mean);
  t[op.kVariance].set_all(variance);
}

inline void run(const BatchNormGrad& op, const Tensors& t) {
  const Tensor &dy = t[op.kDy], &x = t[op.kX], &gamma = t[op.kGamma], &beta = t[op.kBeta], &mean = t[op.kMean],
               &variance = t[op.kVariance];
  const int64_t channels = x.channels();
  const int64_t rows = x.rows();

  std::vector<double> normal(x.size());
  std::vector<double> dz(x.size());  // The gradient before the activation.
  std::vector<double> dgamma(channels);
  std::vector<double> dbeta(channels);
  for (int64_t i = 0; i < std::ssize(dz); ++i) {
    const int64_t c = i % channels;
    normal[i] = (x[i] - mean[c]) / std::sqrt(variance[c] + op.epsilon);
    const double y = op.residual ? t[op.kY][i] : gamma[c] * normal[i] + beta[c];
    dz[i] = activation_gradient(op.activation, dy[i] + (op.summed ? t[op.kAddend][i] : 0), y);
    dgamma[c] += dz[i] * normal[i];
    dbeta[c] += dz[i];
  }

  for (int64_t i = 0; i < std::ssize(dz); ++i) {
    const int64_t c = i % channels;
    const double through_statistics = (dbeta[c] + normal[i] * dgamma[c]) / rows;
    const double bypass = op.bypassed ? t[op.kBypass][i / channels * t[op.kBypass].channels() + c] : 0;
    t[op.kDx].set(i, gamma[c] / std::sqrt(variance[c] + op.epsilon) * (dz[i] - through_statistics) + bypass);
  }
  t[op.kDgamma].set_all(dgamma);
  t[op.kDbeta].set_all(dbeta);
  if (op.defers) t[op.kDx].set_all(dz);
  if (op.gives_dresidual()) t[op.kDresidual].set_all(dz);
}

inline void run(const UpdateMovingStatistics& op, const Tensors& t) {
  const double unbias = op.samples > 1 ? op.samples / (op.samples - 1.0) : 1;
  for (int64_t c = 0; c < t[op.kMovingMean].size(); ++c) {
    t[op.kNewMean].set(c, op.decay * t[op.kMovingMean][c] + (1 - op.decay) * t[op.kMean][c]);
    t[op.kNewVariance].set(c, op.decay * t[op.kMovingVariance][c] + (1 - op.decay) * t[op.kVariance][c] * unbias);
  }
}

inline void run(const BatchNormInference& op, const Tensors& t) {
  const Tensor &x = t[op.kX], &gamma = t[op.kGamma], &beta = t[op.kBeta], &mean = t[op.kMean],
               &variance = t[op.kVariance];
  set_each(t[op.kY], [&](int64_t i) {
    const int64_t c = i % x.channels();
    const double normal = (x[i] - mean[c]) / std::sqrt(variance[c] + op.epsilon);
    return activate(op.activation, gamma[c] * normal + beta[c] + (op.residual ? t[op.kResidual][i] : 0));
  });
}

inline void run(const FoldBatchNorm& op, const Tensors& t) {
  const Tensor &filter = t[op.kFilter], &gamma = t[op.kGamma], &beta = t[op.kBeta], &mean = t[op.kMean],
               &variance = t[op.kVariance];
  std::vector<double> scale = gamma.values();
  for (int64_t c = 0; c < std::ssize(scale); ++c) scale[c] /= std::sqrt(variance[c] + op.epsilon);
  set_each(t[op.kNewFilter], [&](int64_t i) { return filter[i] * scale[i % scale.size()]; });
  set_each(t[op.kNewBias],
           [&](int64_t c) { return ((t.has(op.kBias) ? t[op.kBias][c] : 0) - mean[c]) * scale[c] + beta[c]; });
}

// Calls visit(index of the first element, normalised values, deviation) for each row of x.
template <class Visit>
void for_each_normalised_row(const Tensor& x, double epsilon, Visit visit) {
  const int64_t channels = x.channels();
  for (int64_t first = 0; first < x.size(); first += channels) {
    double mean = 0, variance = 0;
    for (int64_t c = 0; c < channels; ++c) mean += x[first + c] / channels;
    for (int64_t c = 0; c < channels; ++c) variance += std::pow(x[first + c] - mean, 2) / channels;
    std::vector<double> normal(channels);
    for (int64_t c = 0; c < channels; ++c) normal[c] = (x[first + c] - mean) / std::sqrt(variance + epsilon);
    visit(first, normal, std::sqrt(variance + epsilon));
  }
}

inline void run(const LayerNorm& op, const Tensors& t) {
  for_each_normalised_row(t[op.kX], op.epsilon, [&](int64_t first, const std::vector<double>& normal, double) {
    for (int64_t c = 0; c < std::ssize(normal); ++c)
      t[op.kY].set(first + c, t[op.kGamma][c] * normal[c] + t[op.kBeta][c]);
  });
}

inline void run(const LayerNormGrad& op, const Tensors& t) {
  const Tensor &dy = t[op.kDy], &gamma = t[op.kGamma];
  const int64_t channels = dy.channels();
  std::vector<double> dgamma(channels), dbeta(channels);
  for_each_normalised_row(
      t[op.kX], op.epsilon, [&](int64_t first, const std::vector<double>& normal, double deviation) {
        double mean = 0, slope = 0;
        for (int64_t c = 0; c < channels; ++c) {
          dgamma[c] += dy[first + c] * normal[c];
          dbeta[c] += dy[first + c];
          mean += dy[first + c] * gamma[c] / channels;
          slope += dy[first + c] * gamma[c] * normal[c] / channels;
        }
        for (int64_t c = 0; c < channels; ++c)
          t[op.kDx].set(first + c, (dy[first + c] * gamma[c] - mean - slope * normal[c]) / deviation);
      });
  t[op.kDgamma].set_all(dgamma);
  t[op.kDbeta].set_all(dbeta);
}

}  // namespace cnnbench::reference
