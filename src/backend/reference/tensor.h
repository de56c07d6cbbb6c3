#pragma once

// What the reference kernels are written in: tensors of any type that read and write as doubles.

#include <vector>

#include "backend/kernel.h"

namespace cnnbench::reference {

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

  std::vector<double> values() const {
    std::vector<double> result(size());
    for (int64_t i = 0; i < std::ssize(result); ++i) result[i] = (*this)[i];
    return result;
  }
  void set_all(const std::vector<double>& values) const {
    for (int64_t i = 0; i < std::ssize(values); ++i) set(i, values[i]);
  }

 private:
  TensorType type_;
  void* data_;
};

// The operands of an op.
struct Tensors {
  const Tensor& operator[](In input) const { return inputs.at(input.index); }
  const Tensor& operator[](Out output) const { return outputs.at(output.index); }
  bool has(In input) const { return input.index < inputs.size(); }

  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

template <class Formula>
void set_each(const Tensor& result, Formula formula) {
  const int64_t size = result.size();
  for (int64_t i = 0; i < size; ++i) result.set(i, formula(i));
}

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

}  // namespace cnnbench::reference
