#include "ops/window.h"

#include "base/error.h"

namespace cnnbench {
namespace {

Slide slide(const TensorType& type, int axis, int64_t size, int64_t stride, Padding padding) {
  if (type.shape.size() != 4) throw std::logic_error(fmt::format("a window needs an N, H, W, C input, not {}", type));
  const int64_t input = type.shape[axis];
  if (padding == Padding::kValid) {
    if (input < size)
      throw UserError("--image_size is too small for this model: a window of {} does not fit in {}.", size, type);
    return {input, (input - size) / stride + 1, size, stride, 0};
  }
  const int64_t output = divide_up(input, stride);
  const int64_t total =
      padding == Padding::kSame ? std::max<int64_t>((output - 1) * stride + size - input, 0) : size - 1;
  return {input, output, size, stride, total / 2};
}

}  // namespace

Window::Window(const TensorType& input, Extent size, int64_t stride, Padding padding)
    : batch(input.shape.at(0)),
      rows(slide(input, 1, size.height, stride, padding)),
      columns(slide(input, 2, size.width, stride, padding)) {}

}  // namespace cnnbench
