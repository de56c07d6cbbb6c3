#include "backend/reference/ops.h"

// Each is the ops that it stands for, one after the other.
namespace cnnbench::reference {
namespace {

// A tensor between two of those ops, rounded as it would be if it were stored.
struct Between {
  explicit Between(const TensorType& type) : bytes(type.bytes()), tensor(type, bytes.data()) {}

  std::vector<std::byte> bytes;
  Tensor tensor;
};

// Of the inputs x, any, gamma, beta, mean, variance.
void normalise_input(const InputNorm& norm, Tensors in, const Tensor& result) {
  run(BatchNormInference{norm.epsilon, norm.activation}, {in[0], in[2], in[3], in[4], in[5]}, {result});
}

}  // namespace

void run(const ChainedConvolution& op, Tensors in, Tensors out) {
  const Between normal(in[0].type());
  if (op.norm) normalise_input(*op.norm, in, normal.tensor);
  run(Convolution{op.shape}, {op.norm ? normal.tensor : in[0], in[1]}, {out[0]});
  const Statistics statistics = statistics_of(out[0]);
  out[1].set_all(statistics.mean);
  out[2].set_all(statistics.variance);
}

void run(const ChainedGradFilter& op, Tensors in, Tensors out) {
  const Between normal(in[0].type());
  normalise_input(op.norm, in, normal.tensor);
  run(ConvolutionGradFilter{op.shape}, {normal.tensor, in[1]}, out);
}

void run(const ChainedGradInput& op, Tensors in, Tensors out) {
  const Between dnormal(in[2].type());
  run(ConvolutionGradInput{op.shape}, {in[0], in[1]}, {dnormal.tensor});
  std::vector for_norm{dnormal.tensor};
  for (size_t i = 2; i < in.size(); ++i) for_norm.push_back(in[i]);
  run(op.norm_gradient(), for_norm, out);
}

void run(const MaskedGradInput& op, Tensors in, Tensors out) {
  const Between dx(in[2].type());
  run(ConvolutionGradInput{op.shape}, {in[0], in[1]}, {dx.tensor});
  run(BiasGrad{op.activation}, {dx.tensor, in[2]}, out);
}

}  // namespace cnnbench::reference
