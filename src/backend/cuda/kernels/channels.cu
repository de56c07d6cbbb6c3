#include <algorithm>

#include "backend/cuda/kernels/elements.h"

namespace cnnbench::cuda {
namespace {

// Some neighbouring channels of a tensor. Null data reads as zeros.
struct Columns {
  void* data;
  int64_t channels;  // The channel count of the whole tensor.
  int64_t first;
};

template <class Unit>
struct CopyUnits {
  DEVICE void operator()(int64_t i) const {
    const int64_t row = i / width, column = i % width;
    static_cast<Unit*>(to.data)[row * to.channels + to.first + column] =
        from.data == nullptr ? Unit{} : static_cast<const Unit*>(from.data)[row * from.channels + from.first + column];
  }

  Columns from;  // All three count in units.
  Columns to;
  int64_t width;
};

// Copies in the widest unit that all rows of both tensors are aligned to, at their start and end.
void copy_channels(const Call& call, const Columns& from, const Columns& to, int64_t count) {
  const TensorType& type = call.signature.outputs.front();
  const auto copy_as = [&]<class Unit>(Unit) {
    const int64_t size = sizeof(Unit) / size_of(type.dtype);
    if ((from.channels | from.first | to.channels | to.first | count) % size != 0) return false;
    const auto in_units = [&](const Columns& c) { return Columns{c.data, c.channels / size, c.first / size}; };
    for_each(call.stream, type.rows() * count / size, CopyUnits<Unit>{in_units(from), in_units(to), count / size});
    return true;
  };
  if (!copy_as(uint4{}) && !copy_as(uint32_t{})) copy_as(uint16_t{});
}

struct Neighbours {
  int64_t begin;
  int64_t end;
};

DEVICE Neighbours lrn_neighbours(int64_t i, int64_t channels) {
  const int64_t c = i % channels;
  return {i - c + std::max<int64_t>(c - Lrn::kRadius, 0), i - c + std::min(c + Lrn::kRadius + 1, channels)};
}

// Returns the base of the power that Lrn divides by.
DEVICE float lrn_base(const Elements& x, int64_t i, int64_t channels) {
  const Neighbours neighbours = lrn_neighbours(i, channels);
  float squares = 0;
  for (int64_t k = neighbours.begin; k < neighbours.end; ++k) squares += x[k] * x[k];
  return 1 + static_cast<float>(Lrn::kAlpha) * squares;
}

DEVICE float lrn_factor(float base) {
  static_assert(Lrn::kPower == 0.75);
  return 1 / sqrtf(base * sqrtf(base));
}

}  // namespace

void run(const Concat& op, const Call& call) {
  Columns to{call.io[op.kY], call.signature[op.kY].channels(), 0};
  const auto append = [&](void* part, int64_t count) {
    copy_channels(call, {part, count, 0}, to, count);
    to.first += count;
  };
  append(nullptr, op.zeros_before);
  for (size_t i = 0; i < call.io.inputs.size(); ++i) append(call.io.inputs[i], call.signature.inputs[i].channels());
  append(nullptr, op.zeros_after);
}

void run(const Slice& op, const Call& call) {
  copy_channels(call, {call.io[op.kX], call.signature[op.kX].channels(), op.first}, {call.io[op.kY], op.count, 0},
                op.count);
}

void run(const Lrn& op, const Call& call) {
  const int64_t channels = call.signature[op.kX].channels();
  const Elements x = elements_of(call, op.kX), y = elements_of(call, op.kY);
  for_each(call.stream, call.signature[op.kX].elements(),
           [=] ON_DEVICE(int64_t i) { y.set(i, x[i] * lrn_factor(lrn_base(x, i, channels))); });
}

int64_t scratch_bytes(const LrnGrad& op, const OpSignature& signature) {
  return signature[op.kDy].elements() * sizeof(float);
}

// An input affects its own output directly, and its neighbours' outputs through their bases.
void run(const LrnGrad& op, const Call& call) {
  const TensorType& type = call.signature[op.kDy];
  const int64_t channels = type.channels();
  const Elements dy = elements_of(call, op.kDy), x = elements_of(call, op.kX), dx = elements_of(call, op.kDx);
  auto* dbases = static_cast<float*>(call.io.scratch);
  for_each(call.stream, type.elements(), [=] ON_DEVICE(int64_t i) {
    const float base = lrn_base(x, i, channels);
    dbases[i] = -static_cast<float>(Lrn::kPower) * dy[i] * x[i] * lrn_factor(base) / base;
  });
  for_each(call.stream, type.elements(), [=] ON_DEVICE(int64_t i) {
    const Neighbours neighbours = lrn_neighbours(i, channels);
    float sum = 0;
    for (int64_t k = neighbours.begin; k < neighbours.end; ++k) sum += dbases[k];
    dx.set(i, dy[i] * lrn_factor(lrn_base(x, i, channels)) + static_cast<float>(2 * Lrn::kAlpha) * x[i] * sum);
  });
}

}  // namespace cnnbench::cuda
