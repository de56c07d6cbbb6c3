#include "base/tensor_type.h"

#include <array>
#include <functional>
#include <numeric>
#include <stdexcept>

#include <fmt/ranges.h>
#include <hwy/base.h>

namespace cnnbench {
namespace {

// Calls `function` with a value of the C++ type that stores `dtype`.
template <class Function>
auto with_type(DType dtype, Function function) {
  switch (dtype) {
    case DType::kF32:
      return function(float{});
    case DType::kBF16:
      return function(hwy::bfloat16_t{});
    case DType::kF16:
      return function(hwy::float16_t{});
    case DType::kF64:
      return function(double{});
    case DType::kI32:
      return function(int32_t{});
    case DType::kI64:
      return function(int64_t{});
    case DType::kU8:
      return function(uint8_t{});
  }
  throw std::logic_error("unknown element type");
}

}  // namespace

std::string_view name_of(DType dtype) {
  constexpr std::array kNames{"f32", "bf16", "f16", "f64", "i32", "i64", "u8"};
  return kNames[static_cast<size_t>(dtype)];
}

int64_t size_of(DType dtype) {
  return with_type(dtype, [](auto element) { return sizeof(element); });
}

double load_element(DType dtype, const void* data, int64_t index) {
  return with_type(dtype, [&]<class T>(T) { return hwy::ConvertScalarTo<double>(static_cast<const T*>(data)[index]); });
}

void store_element(DType dtype, void* data, int64_t index, double value) {
  with_type(dtype, [&]<class T>(T) { static_cast<T*>(data)[index] = hwy::ConvertScalarTo<T>(value); });
}

void load_elements(DType dtype, const void* data, std::span<float> values) {
  with_type(dtype, [&]<class T>(T) {
    for (size_t i = 0; i < values.size(); ++i) values[i] = hwy::ConvertScalarTo<float>(static_cast<const T*>(data)[i]);
  });
}

void store_elements(DType dtype, std::span<const float> values, void* data) {
  with_type(dtype, [&]<class T>(T) {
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
