#include "formats/torch_order.h"

namespace cnnbench {
namespace {

// Calls visit(our index, their index) for each element.
template <class Visit>
void for_each_element(const Shape& shape, Visit visit) {
  const int64_t outputs = shape.back();
  const int64_t inputs = shape.size() > 1 ? shape[shape.size() - 2] : 1;
  const int64_t taps = shape.size() == 4 ? shape[0] * shape[1] : 1;
  int64_t theirs = 0;
  for (int64_t output = 0; output < outputs; ++output) {
    for (int64_t input = 0; input < inputs; ++input) {
      for (int64_t tap = 0; tap < taps; ++tap) visit((tap * inputs + input) * outputs + output, theirs++);
    }
  }
}

}  // namespace

Shape torch_shape(const Shape& shape) {
  if (shape.size() == 4) return {shape[3], shape[2], shape[0], shape[1]};
  return {shape.rbegin(), shape.rend()};
}

std::vector<float> to_torch_order(const std::vector<float>& ours, const Shape& shape) {
  std::vector<float> theirs(ours.size());
  for_each_element(shape, [&](int64_t our_index, int64_t their_index) { theirs[their_index] = ours[our_index]; });
  return theirs;
}

std::vector<float> from_torch_order(const std::vector<float>& theirs, const Shape& shape) {
  std::vector<float> ours(theirs.size());
  for_each_element(shape, [&](int64_t our_index, int64_t their_index) { ours[our_index] = theirs[their_index]; });
  return ours;
}

std::optional<Shape> shape_to_load(const Shape& theirs, const Shape& shape) {
  if (theirs == torch_shape(shape)) return shape;
  if (TensorType{DType::kF32, theirs}.elements() != TensorType{DType::kF32, shape}.elements()) return std::nullopt;
  if (shape.size() == 1) return shape;
  if (shape.size() == 4 && theirs == Shape{shape[3], shape[2]}) return shape;
  if (shape.size() == 2 && theirs.size() == 4 && theirs[0] == shape[1])
    return Shape{theirs[2], theirs[3], theirs[1], theirs[0]};
  return std::nullopt;
}

}  // namespace cnnbench
