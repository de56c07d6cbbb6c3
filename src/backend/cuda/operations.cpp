#include "backend/cuda/operations.h"

#include <algorithm>

namespace cnnbench::cuda {
namespace {

// cuDNN's fastest engines want the same padding on both sides, so cells that no window reaches are added freely.
int64_t padding_after(const Slide& slide) {
  const bool even_will_do = slide.before >= slide.after() && slide.before - slide.after() < slide.stride;
  return even_will_do ? slide.before : std::max<int64_t>(slide.after(), 0);
}

cudnnDataType_t data_type_of(DType dtype) {
  switch (dtype) {
    case DType::kF32:
      return CUDNN_DATA_FLOAT;
    case DType::kBF16:
      return CUDNN_DATA_BFLOAT16;
    case DType::kF16:
      return CUDNN_DATA_HALF;
    case DType::kF64:
    case DType::kI32:
    case DType::kI64:
    case DType::kU8:
    case DType::kI8:
      break;
  }
  refuse_type(dtype);
}

Descriptor describe_convolution(const Packing& packing) {
  const Slide &rows = packing.shape.window.rows, &columns = packing.shape.window.columns;
  const bool plain = packing.square == 1;
  return Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_CROSS_CORRELATION)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, int64_t{2})
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, Shape{1, 1})
      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, plain ? Shape{rows.stride, columns.stride} : Shape{1, 1})
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, plain ? Shape{rows.before, columns.before} : Shape{0, 0})
      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS,
           plain ? Shape{padding_after(rows), padding_after(columns)} : Shape{0, 0})
      .finalize();
}

struct PassNames {
  cudnnBackendDescriptorType_t type;
  Descriptor::Attribute alpha, beta, convolution, x, filter, y;
};

constexpr PassNames kPassNames[] = {
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY},
};

Descriptor pointwise(cudnnPointwiseMode_t mode, const Descriptor& x) {
  Descriptor function(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
  function.set(CUDNN_ATTR_POINTWISE_MODE, mode).set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_DATA_FLOAT);
  // A run that has diverged must show it, as on the CPU.
  if (mode == CUDNN_POINTWISE_RELU_FWD || mode == CUDNN_POINTWISE_RELU_BWD)
    function.set(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, CUDNN_PROPAGATE_NAN);
  return Descriptor(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.finalize())
      .set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1.0F);
}

}  // namespace

Shape Operations::input_shape() const {
  const Window& window = packing_.shape.window;
  return {window.batch, packing_.packed_input(window.rows), packing_.packed_input(window.columns),
          packing_.channels * packing_.shape.groups};
}

Shape Operations::filter_shape() const {
  const Window& window = packing_.shape.window;
  return {packing_.shape.outputs, packing_.packed_size(window.rows), packing_.packed_size(window.columns),
          packing_.channels};
}

// cuDNN lists the axes as N, C, H, W, and learns the layout from the strides, even those of an axis of length 1.
Descriptor Operations::tensor(DType dtype, const Shape& shape, int64_t id, bool is_virtual) {
  const int64_t height = shape[1], width = shape[2], channels = shape[3];
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, data_type_of(dtype))
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, Shape{shape[0], channels, height, width})
      .set(CUDNN_ATTR_TENSOR_STRIDES, Shape{height * width * channels, 1, width * channels, channels})
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, id)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, int64_t{16})
      .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, is_virtual)
      .finalize();
}

void Operations::convolve(Pass pass, const Descriptor& x, const Descriptor& filter, const Descriptor& y) {
  pass_ = pass;
  const PassNames& names = kPassNames[static_cast<size_t>(pass)];
  append(Descriptor(names.type)
             .set(names.alpha, 1.0F)
             .set(names.beta, 0.0F)
             .set(names.convolution, describe_convolution(packing_))
             .set(names.x, x)
             .set(names.filter, filter)
             .set(names.y, y));
}

Descriptor Operations::add(const Descriptor& a, const Descriptor& b, const Descriptor& result, float times_b) {
  append(pointwise(CUDNN_POINTWISE_ADD, a)
             .set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, b)
             .set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, times_b)
             .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result));
  return result;
}

Descriptor Operations::multiply(const Descriptor& a, const Descriptor& b, const Descriptor& result) {
  append(pointwise(CUDNN_POINTWISE_MUL, a)
             .set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, b)
             .set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 1.0F)
             .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result));
  return result;
}

Descriptor Operations::relu(const Descriptor& x, const Descriptor& result) {
  append(pointwise(CUDNN_POINTWISE_RELU_FWD, x).set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result));
  return result;
}

Descriptor Operations::relu_gradient(const Descriptor& dy, const Descriptor& x, const Descriptor& result) {
  append(pointwise(CUDNN_POINTWISE_RELU_BWD, x)
             .set(CUDNN_ATTR_OPERATION_POINTWISE_DYDESC, dy)
             .set(CUDNN_ATTR_OPERATION_POINTWISE_DXDESC, result));
  return result;
}

}  // namespace cnnbench::cuda
