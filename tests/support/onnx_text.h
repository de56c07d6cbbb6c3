#pragma once

// Small ONNX files, written in ONNX's own text syntax.

#include <string>

namespace cnnbench {

// Returns a file whose nodes turn "images", of N, 3, 8, 8, into "logits". An input named as w_8_3 holds weights of that
// shape, and one named as i_1_m1 the integers 1 and -1. "scale" and "zero" suit a QuantizeLinear.
std::string onnx_file(const std::string& nodes, const std::string& input = "float[N,3,8,8] images");

// A convolution with batch norm and a residual, and 5 classes.
inline constexpr const char* kSmallClassifier = R"(
    a = Conv<pads=[1,1,1,1], strides=[2,2]>(images, w_8_3_3_3)  b = BatchNormalization(a, v_8, w_8, w_8, v_8)
    c = Sigmoid(b)  d = Mul(b, c)  e = Conv<group=8, pads=[1,1,1,1]>(d, w_8_1_3_3, w_8)  f = Add(d, e)
    g = GlobalAveragePool(f)  h = Flatten(g)  logits = Gemm<transB=1>(h, w_5_8, w_5))";

// Its tokens take the general ops: Transpose, Repeat, Softmax and the primitives.
inline constexpr const char* kOddClassifier = R"(
    a = Conv<strides=[2,2]>(images, w_8_3_2_2)  b = Reshape(a, i_0_8_m1)  c = LayerNormalization(b, v_16, w_16)
    d = MatMul(c, w_16_16)  e = Transpose<perm=[0,2,1]>(d)  f = MatMul(b, e)  g = Softmax(f)  h = Tanh(g)
    j = ReduceMean<axes=[1]>(h)  k = Sub(g, j)  l = Slice(k, i_1, i_9, i_2, i_2)  m = Flatten(l)
    logits = Gemm(m, w_32_5, w_5))";

}  // namespace cnnbench
