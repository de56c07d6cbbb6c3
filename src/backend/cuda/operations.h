#pragma once

// Operations builds a cuDNN operation graph around one convolution. Shapes are N, H, W, C, as everywhere else.

#include "backend/cuda/descriptor.h"
#include "backend/cuda/kernels.h"

namespace cnnbench::cuda {

enum class Pass { kForward, kInputGradient, kFilterGradient };

class Operations {
 public:
  explicit Operations(const Packing& packing) : packing_(packing) {}

  // The shapes of the convolution as cuDNN sees it, after packing.
  Shape input_shape() const;
  Shape filter_shape() const;
  Shape output_shape() const { return packing_.shape.output_shape(); }

  // These declare tensors in memory. A launch must give their addresses in the order of declaration.
  Descriptor operand(const Shape& shape) { return tensor(packing_.dtype, shape, ++operands_, false); }
  Descriptor vector(DType dtype, int64_t size) { return tensor(dtype, {1, 1, 1, size}, ++operands_, false); }
  // Declares a virtual tensor, which only passes from one operation to the next.
  Descriptor between(const Shape& shape, DType dtype = DType::kF32) {
    return tensor(dtype, shape, ++last_other_, true);
  }

  // In a gradient pass, give the gradient of a tensor in place of that tensor.
  void convolve(Pass pass, const Descriptor& x, const Descriptor& filter, const Descriptor& y);
  // These return their `result` argument.
  Descriptor add(const Descriptor& a, const Descriptor& b, const Descriptor& result, float times_b = 1);
  Descriptor multiply(const Descriptor& a, const Descriptor& b, const Descriptor& result);
  Descriptor relu(const Descriptor& x, const Descriptor& result);
  Descriptor relu_gradient(const Descriptor& dy, const Descriptor& x, const Descriptor& result);
  void append(Descriptor operation) { list_.push_back(operation.finalize()); }

  const std::vector<Descriptor>& list() const { return list_; }
  bool is_forward() const { return pass_ == Pass::kForward; }
  const Packing& packing() const { return packing_; }

 private:
  static Descriptor tensor(DType dtype, const Shape& shape, int64_t id, bool is_virtual);

  Packing packing_;
  Pass pass_ = Pass::kForward;
  std::vector<Descriptor> list_;
  int64_t operands_ = 0;  // This is also the id of the last operand.
  int64_t last_other_ = 100;
};

}  // namespace cnnbench::cuda
