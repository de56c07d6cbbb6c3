#pragma once

// Draws the shapes of convolutions for property tests.

#include <rapidcheck.h>

#include "ops/convolution.h"

namespace cnnbench {

inline int64_t draw(int64_t least, int64_t most) { return *rc::gen::resize(100, rc::gen::inRange(least, most + 1)); }

// An imported model may have any padding that is shorter than the window.
inline Window draw_window(const TensorType& x, Extent size, int64_t stride) {
  if (draw(0, 1) == 0) return {x, size, stride, *rc::gen::element(Padding::kSame, Padding::kSymmetric)};
  const auto slide = [&](int64_t input, int64_t taps) -> Slide {
    const int64_t before = draw(0, taps - 1), after = std::max(draw(0, taps - 1), taps - before - input);
    return {input, (before + input + after - taps) / stride + 1, taps, stride, before};
  };
  const Slide down = slide(x.shape[1], size.height);
  return {x.shape[0], down, slide(x.shape[2], size.width)};
}

// Small enough for the reference. Some are long in one way, so as to take several blocks, chunks or panels.
inline ConvolutionShape draw_shape() {
  const int64_t long_way = draw(0, 3);
  const auto channels = [](bool many) { return many ? draw(60, 150) : *rc::gen::element(draw(3, 20), int64_t{32}); };
  const int64_t inputs = channels(long_way == 1), outputs = channels(long_way == 2);
  const int64_t side = long_way == 0 ? 19 : 7;
  const TensorType x{.shape = {draw(1, 3), draw(2, side), draw(2, side), inputs}};
  if (draw(0, 9) == 0) return {{x, {x.shape[1], x.shape[2]}, 1, Padding::kValid}, inputs, outputs, 1, true};
  const Extent size = *rc::gen::element<Extent>(1, 3, 3, 5, Extent(draw(1, 4), draw(1, 7)));
  return {draw_window(x, size, *rc::gen::element(1, 1, 1, 2, 3)), inputs, outputs};
}

// Large enough in the right ways for Strassen's method, or for Winograd's with a long or strided filter.
inline ConvolutionShape draw_shape_for_transforms() {
  const int64_t stride = *rc::gen::element<int64_t>(1, 2, draw(1, 4));
  if (draw(0, 1) == 0) {
    const int64_t size = *rc::gen::element(1, 1, 2), inputs = 32 * draw(4, 5) / size;
    const TensorType x{.shape = {draw(1, 3), draw(3, 7), draw(5, 9), inputs}};
    return {draw_window(x, size, stride), inputs, 32 * draw(4, 5)};
  }
  const TensorType x{.shape = {draw(1, 2), stride * draw(8, 12), stride * draw(8, 12), draw(3, 12)}};
  const int64_t length = draw(stride + 1, 11);
  const Extent size =
      *rc::gen::element<Extent>(length, Extent(1, length), Extent(length, 1), Extent(length, draw(2, 5)));
  return {draw_window(x, size, stride), x.channels(), draw(3, 20)};
}

// Depthwise, or in groups of any size. Some have enough channels for several blocks.
inline ConvolutionShape draw_grouped_shape() {
  const bool is_depthwise = draw(0, 1) == 0;
  const int64_t groups = is_depthwise ? *rc::gen::element(draw(2, 40), draw(2, 40), draw(300, 420)) : draw(2, 6);
  const int64_t inputs = is_depthwise ? 1 : *rc::gen::element(draw(1, 20), int64_t{4}, int64_t{32});
  const int64_t outputs = is_depthwise || draw(0, 1) == 0 ? inputs : draw(1, 9);
  const TensorType x{.shape = {draw(1, 3), draw(1, 13), draw(1, 17), groups * inputs}};
  const Extent size = *rc::gen::element<Extent>(3, 3, 5, is_depthwise ? 7 : 1, Extent(draw(1, 4), draw(1, 9)));
  return {draw_window(x, size, *rc::gen::element(1, 1, 2, 2, 3)), groups * inputs, groups * outputs, groups};
}

}  // namespace cnnbench
