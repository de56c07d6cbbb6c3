#pragma once

#include "backend/onednn/primitive.h"

namespace cnnbench::xpu {

// A matrix somewhere in a kernel's operands or scratch space.
struct View {
  enum class Place { kInput, kOutput, kScratch, kConstant };

  // Elements as they lie in memory, from `first` on, in another shape.
  View part(int64_t first, int64_t new_rows, int64_t new_columns) const;
  View some_columns(int64_t first, int64_t count) const;
  onednn::Desc desc() const { return {{rows, columns}, onednn::type_of(dtype), onednn::Dims{stride, 1}}; }
  int64_t size() const { return rows * columns; }

  Place place;
  int index;
  int64_t offset;  // In bytes.
  DType dtype;
  int64_t rows;
  int64_t columns;
  int64_t stride = columns;
};

// Builds a kernel from a row of primitives. All but copy() work on fp32 alone. A second operand may have a single row
// or column, which then serves for all. Each returns its result, which goes to new scratch space unless `to` is given.
class Script {
 public:
  using Algorithm = dnnl::algorithm;
  using Target = const std::optional<View>&;

  explicit Script(Region region) : region_(std::move(region)) {}

  // With a column for each channel.
  View input(int index) const;
  View output(int index) const;
  View scratch(int64_t rows, int64_t columns, DType dtype = DType::kF32);
  View constant(std::vector<float> values, int64_t rows = 1);
  // The scratch space that `write` takes is free again afterwards.
  void scope(absl::FunctionRef<void()> write);

  View copy(const View& from, Target to = {});  // It converts between types.
  View binary(Algorithm algorithm, const View& a, const View& b, Target to = {});
  View unary(Algorithm algorithm, const View& x, Target to = {}, float alpha = 0, float beta = 0);
  View add(const View& a, const View& b, Target to = {}) { return binary(Algorithm::binary_add, a, b, to); }
  View subtract(const View& a, const View& b, Target to = {}) { return binary(Algorithm::binary_sub, a, b, to); }
  View multiply(const View& a, const View& b, Target to = {}) { return binary(Algorithm::binary_mul, a, b, to); }
  View divide(const View& a, const View& b, Target to = {}) { return binary(Algorithm::binary_div, a, b, to); }
  View scale(const View& x, float factor, Target to = {}, float shift = 0) {
    return unary(Algorithm::eltwise_linear, x, to, factor, shift);
  }
  // Down to one row, one column or both.
  View sum(const View& x, int64_t rows, int64_t columns, Target to = {});
  // In stages, so that rounding does not grow with the size.
  View sum_all(const View& x, Target to = {});

  // Each pair is a DNNL_ARG_* and what it is given.
  void run(const dnnl::primitive_desc_base& primitive, const std::vector<std::pair<int, View>>& arguments);
  // For what no primitive does: counters, factors and random draws. It waits for the device. `work` gets a copy of each
  // view, and all are written back. If it returns false, the kernel ends there.
  using HostWork = std::function<bool(const std::vector<void*>&)>;
  void on_host(std::vector<View> views, HostWork work);

  Kernel kernel() const;

 private:
  struct Step {
    std::vector<View> views;
    Kernel primitive;  // Takes the views as its inputs.
    HostWork work;     // Or else this.
  };

  View target_for(Target to, int64_t rows, int64_t columns) { return to ? *to : scratch(rows, columns); }

  Region region_;
  std::vector<Step> steps_;
  std::vector<std::vector<float>> constants_;
  int64_t used_bytes_ = 0;
  int64_t most_bytes_ = 0;
};

}  // namespace cnnbench::xpu
