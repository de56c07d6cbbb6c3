#pragma once

// Element types and shapes. Every switch over DType lists all cases, so a new type does not compile until each back end
// says what it does with it.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cnnbench {

// Only the reference back end computes in kF64, which makes finite differences exact enough to check gradients.
enum class DType { kF32, kBF16, kF16, kF64, kI32, kI64, kU8, kI8 };

std::string_view name_of(DType dtype);
int64_t size_of(DType dtype);

// Element access for any type. Too slow for a tuned kernel.
double load_element(DType dtype, const void* data, int64_t index);
void store_element(DType dtype, void* data, int64_t index, double value);
void load_elements(DType dtype, const void* data, std::span<float> values);
void store_elements(DType dtype, std::span<const float> values, void* data);

// Throws std::logic_error. It is for the cases of a switch that a kernel does not compute in.
[[noreturn]] void refuse_type(DType dtype);

using Shape = std::vector<int64_t>;

// A dense row-major tensor. Activations are N, H, W, C.
struct TensorType {
  DType dtype = DType::kF32;
  Shape shape;

  int64_t elements() const;
  int64_t bytes() const { return elements() * size_of(dtype); }
  // The tensor as a matrix with a column for each channel.
  int64_t channels() const { return shape.back(); }
  int64_t rows() const { return elements() / channels(); }

  bool operator==(const TensorType&) const = default;
};

// "f32[32,56,56,64]". fmt finds this function by its name.
std::string format_as(const TensorType& type);

constexpr int64_t divide_up(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t round_up(int64_t value, int64_t multiple) { return divide_up(value, multiple) * multiple; }

}  // namespace cnnbench
