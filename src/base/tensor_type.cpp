#include "base/tensor_type.h"

#include <functional>
#include <numeric>
#include <stdexcept>

#include <fmt/ranges.h>
#include <hwy/base.h>

namespace cnnbench {
namespace {

// Calls `function` with a value of the C++ type that stores `dtype`, and with its name.
template <class Function>
auto with_type(DType dtype, Function function) {
  switch (dtype) {
    case DType::kF32:
      return function(float{}, "f32");
    case DType::kBF16:
      return function(hwy::bfloat16_t{}, "bf16");
    case DType::kF16:
      return function(hwy::float16_t{}, "f16");
    case DType::kF64:
      return function(double{}, "f64");
    case DType::kI32:
      return function(int32_t{}, "i32");
    case DType::kI64:
      return function(int64_t{}, "i64");
    case DType::kU8:
      return function(uint8_t{}, "u8");
    case DType::kI8:
      return function(int8_t{}, "i8");
  }
  throw std::logic_error("unknown element type");
}

}  // namespace

std::string_view name_of(DType dtype) {
  return with_type(dtype, [](auto, std::string_view name) { return name; });
}

void refuse_type(DType dtype) { throw std::logic_error(fmt::format("this kernel cannot take {}", name_of(dtype))); }

int64_t size_of(DType dtype) {
  return with_type(dtype, [](auto element, auto) { return sizeof(element); });
}

double load_element(DType dtype, const void* data, int64_t index) {
  return with_type(dtype,
                   [&]<class T>(T, auto) { return hwy::ConvertScalarTo<double>(static_cast<const T*>(data)[index]); });
}

void store_element(DType dtype, void* data, int64_t index, double value) {
  with_type(dtype, [&]<class T>(T, auto) { static_cast<T*>(data)[index] = hwy::ConvertScalarTo<T>(value); });
}

void load_elements(DType dtype, const void* data, std::span<float> values) {
  with_type(dtype, [&]<class T>(T, auto) {
    for (size_t i = 0; i < values.size(); ++i) values[i] = hwy::ConvertScalarTo<float>(static_cast<const T*>(data)[i]);
  });
}

void store_elements(DType dtype, std::span<const float> values, void* data) {
  with_type(dtype, [&]<class T>(T, auto) {
    for (size_t i = 0; i < values.size(); ++i) static_cast<T*>(data)[i] = hwy::ConvertScalarTo<T>(values[i]);
  });
}

int64_t TensorType::elements() const {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

std::string format_as(const TensorType& type) {
  return fmt::format("{}[{}]", name_of(type.dtype), fmt::join(type.shape, ","));
}

}  // namespace cnnbench
