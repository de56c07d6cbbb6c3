#pragma once

#include "backend/cuda/descriptor.h"
#include "backend/cuda/kernels.h"

namespace cnnbench::cuda {

enum class Pass { kForward, kInputGradient, kFilterGradient };

// A graph of cuDNN's operations around one convolution. Shapes are N, H, W, C, as everywhere else.
class Operations {
 public:
  explicit Operations(const Packing& packing) : packing_(packing) {}

  // Of the convolution as cuDNN gets it.
  Shape input_shape() const;
  Shape filter_shape() const;
  Shape output_shape() const { return packing_.shape.output_shape(); }

  // Tensors in memory. A launch gives their addresses in the order in which they were declared.
  Descriptor operand(const Shape& shape) { return tensor(packing_.dtype, shape, ++operands_, false); }
  Descriptor vector(DType dtype, int64_t size) { return tensor(dtype, {1, 1, 1, size}, ++operands_, false); }
  // A tensor that only passes from one operation to the next.
  Descriptor between(const Shape& shape, DType dtype = DType::kF32) {
    return tensor(dtype, shape, ++last_other_, true);
  }

  // In a gradient's pass, the gradients stand in for the tensors.
  void convolve(Pass pass, const Descriptor& x, const Descriptor& filter, const Descriptor& y);
  // These return their last argument, which is the result.
  Descriptor add(const Descriptor& a, const Descriptor& b, const Descriptor& result, float times_b = 1);
  Descriptor multiply(const Descriptor& a, const Descriptor& b, const Descriptor& result);
  Descriptor relu(const Descriptor& x, const Descriptor& result);
  Descriptor relu_gradient(const Descriptor& dy, const Descriptor& x, const Descriptor& result);
  void append(Descriptor operation) { list_.push_back(operation.finalize()); }

  const std::vector<Descriptor>& list() const { return list_; }
  const Packing& packing() const { return packing_; }

 private:
  static Descriptor tensor(DType dtype, const Shape& shape, int64_t id, bool is_virtual);

  Packing packing_;
  std::vector<Descriptor> list_;
  int64_t operands_ = 0;  // Also the id of the last.
  int64_t last_other_ = 100;
};

}  // namespace cnnbench::cuda
