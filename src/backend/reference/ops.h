#pragma once

#include <vector>

#include "backend/kernel.h"

namespace cnnbench::reference {

// A tensor of any type, read and written as doubles.
class Tensor {
 public:
  Tensor(TensorType type, void* data) : type_(std::move(type)), data_(data) {}

  const TensorType& type() const { return type_; }
  int64_t size() const { return type_.elements(); }
  int64_t batch() const { return type_.shape[0]; }
  int64_t rows() const { return type_.rows(); }
  int64_t channels() const { return type_.channels(); }

  double operator[](int64_t index) const { return load_element(type_.dtype, data_, index); }
  void set(int64_t index, double value) const { store_element(type_.dtype, data_, index, value); }

  std::vector<double> values() const;
  void set_all(const std::vector<double>& values) const;

 private:
  TensorType type_;
  void* data_;
};

using Tensors = const std::vector<Tensor>&;

template <class Formula>
void set_each(const Tensor& result, Formula formula) {
  const int64_t size = result.size();
  for (int64_t i = 0; i < size; ++i) result.set(i, formula(i));
}

// Of each channel. The variance is the biased one.
struct Statistics {
  std::vector<double> mean;
  std::vector<double> variance;
};
Statistics statistics_of(const Tensor& tensor);

double activate(Activation activation, double x);
// The gradient before an activation, from the gradient after it and its input or output.
double activation_gradient(Activation activation, double dy, double y);

// Calls visit(output pixel, input pixel, tap) for each real input cell under each position of the window in picture n.
// Pixels are numbered through the whole batch, and taps row by row.
template <class Visit>
void for_each_tap(const Window& window, int64_t n, Visit visit) {
  const auto& [batch, rows, columns] = window;
  for (int64_t oh = 0; oh < rows.output; ++oh) {
    for (int64_t ow = 0; ow < columns.output; ++ow) {
      for (int64_t kh = 0; kh < rows.size; ++kh) {
        for (int64_t kw = 0; kw < columns.size; ++kw) {
          const int64_t h = rows.start(oh) + kh;
          const int64_t w = columns.start(ow) + kw;
          if (h < 0 || h >= rows.input || w < 0 || w >= columns.input) continue;
          visit((n * rows.output + oh) * columns.output + ow, (n * rows.input + h) * columns.input + w,
                kh * columns.size + kw);
        }
      }
    }
  }
}

void run(const Convolution& op, Tensors in, Tensors out);
void run(const ConvolutionGradInput& op, Tensors in, Tensors out);
void run(const ConvolutionGradFilter& op, Tensors in, Tensors out);
void run(const BatchNorm& op, Tensors in, Tensors out);
void run(const BatchNormGrad& op, Tensors in, Tensors out);
void run(const UpdateMovingStatistics& op, Tensors in, Tensors out);
void run(const Add& op, Tensors in, Tensors out);
void run(const BiasAdd& op, Tensors in, Tensors out);
void run(const BiasGrad& op, Tensors in, Tensors out);
void run(const Activate& op, Tensors in, Tensors out);
void run(const ActivateGrad& op, Tensors in, Tensors out);
void run(const Cast& op, Tensors in, Tensors out);
void run(const MaxPool& op, Tensors in, Tensors out);
void run(const MaxPoolGrad& op, Tensors in, Tensors out);
void run(const AveragePool& op, Tensors in, Tensors out);
void run(const AveragePoolGrad& op, Tensors in, Tensors out);
void run(const SoftmaxLoss& op, Tensors in, Tensors out);
void run(const ApplyGradients& op, Tensors in, Tensors out);
void run(const AllFinite& op, Tensors in, Tensors out);
void run(const UpdateLossScale& op, Tensors in, Tensors out);
void run(const BatchNormInference& op, Tensors in, Tensors out);
void run(const FoldBatchNorm& op, Tensors in, Tensors out);
void run(const Concat& op, Tensors in, Tensors out);
void run(const Slice& op, Tensors in, Tensors out);
void run(const Lrn& op, Tensors in, Tensors out);
void run(const LrnGrad& op, Tensors in, Tensors out);
void run(const Dropout& op, Tensors in, Tensors out);
void run(const ScalePixels& op, Tensors in, Tensors out);
void run(const ChainedConvolution& op, Tensors in, Tensors out);
void run(const ChainedGradFilter& op, Tensors in, Tensors out);
void run(const ChainedGradInput& op, Tensors in, Tensors out);
void run(const MaskedGradInput& op, Tensors in, Tensors out);

}  // namespace cnnbench::reference
