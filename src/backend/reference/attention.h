#pragma once

// The reference for attention.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backend/reference/tensor.h"
#include "base/parallel.h"

namespace cnnbench::reference {

// One query of one head, and how much it attends to each token of its picture.
struct Query {
  Query(const AttentionShape& of, const std::vector<double>& x, int64_t n, int64_t h, int64_t t)
      : shape(of), picture(n), head(h), token(t), weights(of.tokens) {
    for (int64_t other = 0; other < shape.tokens; ++other) {
      for (int64_t c = 0; c < shape.head_size; ++c)
        weights[other] += x[query(c)] * x[key(other, c)] / std::sqrt(shape.head_size);
    }
    const double largest = std::ranges::max(weights);
    for (double& weight : weights) weight = std::exp(weight - largest);
    const double sum = std::reduce(weights.begin(), weights.end());
    for (double& weight : weights) weight /= sum;
  }

  // These return indices into the input, and into the output.
  int64_t input(int64_t of_token, int64_t part, int64_t c) const {
    return (((picture * shape.tokens + of_token) * 3 + part) * shape.heads + head) * shape.head_size + c;
  }
  int64_t query(int64_t c) const { return input(token, 0, c); }
  int64_t key(int64_t other, int64_t c) const { return input(other, 1, c); }
  int64_t value(int64_t other, int64_t c) const { return input(other, 2, c); }
  int64_t output(int64_t c) const {
    return ((picture * shape.tokens + token) * shape.heads + head) * shape.head_size + c;
  }

  AttentionShape shape;
  int64_t picture;
  int64_t head;
  int64_t token;
  std::vector<double> weights;
};

template <class Visit>
void for_each_query(const AttentionShape& shape, const std::vector<double>& x, Visit visit) {
  parallel_for_each(shape.batch * shape.heads, [&](int64_t item, int) {
    for (int64_t token = 0; token < shape.tokens; ++token)
      visit(Query(shape, x, item / shape.heads, item % shape.heads, token));
  });
}

inline void run(const Attention& op, const Tensors& t) {
  const std::vector<double> x = t[op.kX].values();
  std::vector<double> y(t[op.kY].size());
  for_each_query(op.shape, x, [&](const Query& q) {
    for (int64_t other = 0; other < op.shape.tokens; ++other) {
      for (int64_t c = 0; c < op.shape.head_size; ++c) y[q.output(c)] += q.weights[other] * x[q.value(other, c)];
    }
  });
  t[op.kY].set_all(y);
}

inline void run(const AttentionGrad& op, const Tensors& t) {
  const int64_t tokens = op.shape.tokens, size = op.shape.head_size;
  const std::vector<double> x = t[op.kX].values(), dy = t[op.kDy].values();
  std::vector<double> dx(x.size());
  for_each_query(op.shape, x, [&](const Query& q) {
    std::vector<double> dweights(tokens);
    for (int64_t other = 0; other < tokens; ++other) {
      for (int64_t c = 0; c < size; ++c) dweights[other] += dy[q.output(c)] * x[q.value(other, c)];
    }
    const double mean = std::inner_product(dweights.begin(), dweights.end(), q.weights.begin(), 0.0);
    for (int64_t other = 0; other < tokens; ++other) {
      const double dscore = q.weights[other] * (dweights[other] - mean) / std::sqrt(size);
      for (int64_t c = 0; c < size; ++c) {
        dx[q.query(c)] += dscore * x[q.key(other, c)];
        dx[q.key(other, c)] += dscore * x[q.query(c)];
        dx[q.value(other, c)] += q.weights[other] * dy[q.output(c)];
      }
    }
  });
  t[op.kDx].set_all(dx);
}

}  // namespace cnnbench::reference
