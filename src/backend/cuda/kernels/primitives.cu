#include "backend/cuda/kernels/elements.h"

// The ops that others decompose into. They are plain, as an op that matters for speed gets a kernel of its own.

namespace cnnbench::cuda {
namespace {

DEVICE float evaluate(const Unary& op, float x) {
  const float a = op.a, b = op.b;
  switch (op.function) {
    case Unary::Function::kLinear:
      return a * x + b;
    case Unary::Function::kPower:
      return powf(x, a);
    case Unary::Function::kClip:
      return Clamp{a, b}(x);
    case Unary::Function::kExp:
      return expf(x);
    case Unary::Function::kTanh:
      return tanhf(x);
    case Unary::Function::kLog:
      break;
  }
  return logf(x);
}

DEVICE float evaluate(const Binary& op, float a, float b) {
  switch (op.function) {
    case Binary::Function::kAdd:
      return a + b;
    case Binary::Function::kSubtract:
      return a - b;
    case Binary::Function::kMultiply:
      return a * b;
    case Binary::Function::kDivide:
      return a / b;
    case Binary::Function::kEqual:
      return a == b;
    case Binary::Function::kMax:
      return fmaxf(a, b);
    case Binary::Function::kGreater:
      break;
  }
  return a > b;
}

// A block makes one result, from `count` elements that lie `stride` apart.
struct ReduceOne {
  static constexpr int kPhases = 2;
  struct Shared {
    float partials[kThreads];
  };

  DEVICE void operator()(int phase, Thread thread, Shared& shared) const {
    float result = is_sum ? 0 : -INFINITY;
    const auto take = [&](float value) { result = is_sum ? result + value : fmaxf(result, value); };
    if (phase == 0) {
      const int64_t first = stride == 1 ? thread.block * count : thread.block;
      for (int64_t i = thread.index; i < count; i += kThreads) take(x[first + i * stride]);
      shared.partials[thread.index] = result;
    } else if (thread.index == 0) {
      UNROLL_BY_4 for (const float partial : shared.partials) take(partial);
      y.set(thread.block, result);
    }
  }

  bool is_sum;
  int64_t count;
  int64_t stride;
  Elements x;
  Elements y;
};

}  // namespace

void run(const Unary& op, const Call& call) {
  const Elements x = elements_of(call, op.kX), y = elements_of(call, op.kY);
  for_each(call.stream, call.signature[op.kX].elements(), [=] ON_DEVICE(int64_t i) { y.set(i, evaluate(op, x[i])); });
}

void run(const Binary& op, const Call& call) {
  const Elements a = elements_of(call, op.kA), b = elements_of(call, op.kB), y = elements_of(call, op.kY);
  const int64_t columns = call.signature[op.kA].channels();
  const int64_t b_rows = call.signature[op.kB].rows(), b_columns = call.signature[op.kB].channels();
  for_each(call.stream, call.signature[op.kA].elements(), [=] ON_DEVICE(int64_t i) {
    y.set(i, evaluate(op, a[i], b[i / columns % b_rows * b_columns + i % b_columns]));
  });
}

void run(const Reduce& op, const Call& call) {
  const int64_t results = op.rows * op.columns;
  launch(call.stream, results,
         ReduceOne{op.function == Reduce::Function::kSum, call.signature[op.kX].elements() / results, op.columns,
                   elements_of(call, op.kX), elements_of(call, op.kY)});
}

void run(const Transpose& op, const Call& call) {
  const Elements x = elements_of(call, op.kX), y = elements_of(call, op.kY);
  const int axes = op.order.size();
  std::array<int64_t, Transpose::kMostAxes> lengths{}, steps{};
  std::ranges::copy(call.signature[op.kY].shape, lengths.begin());
  std::ranges::copy(op.steps_in(call.signature[op.kX].shape), steps.begin());
  for_each(call.stream, call.signature[op.kY].elements(), [=] ON_DEVICE(int64_t i) {
    int64_t index = 0;
    for (int64_t axis = axes - 1, rest = i; axis >= 0; rest /= lengths[axis--])
      index += rest % lengths[axis] * steps[axis];
    y.set(i, x[index]);
  });
}

// Attention uses this only on a host without cuBLASLt.
void run(const BatchedProduct& op, const Call& call) {
  const Elements a = elements_of(call, op.kA), b = elements_of(call, op.kB), y = elements_of(call, op.kY);
  for_each(call.stream, call.signature[op.kY].elements(), [=] ON_DEVICE(int64_t i) {
    const int64_t column = i % op.y.columns, row = i / op.y.columns % op.y.rows, matrix = i / op.y.columns / op.y.rows;
    const int64_t picture = matrix / op.heads, head = matrix % op.heads;
    float sum = 0;
    for (int64_t k = 0; k < op.a.columns; ++k)
      sum += a[op.a.index(picture, head, row, k)] * b[op.b.index(picture, head, k, column)];
    y.set(op.y.index(picture, head, row, column), sum);
  });
}

void run(const Select& op, const Call& call) {
  const Elements condition = elements_of(call, op.kCondition), y = elements_of(call, op.kY);
  const Elements a = elements_of(call, op.kA), b = elements_of(call, op.kB);
  for_each(call.stream, call.signature[op.kY].elements(),
           [=] ON_DEVICE(int64_t i) { y.set(i, condition[0] != 0 ? a[i] : b[i]); });
}

void write_time(double* seconds, Stream& stream) {
  for_each(stream, 1, [=] ON_DEVICE(int64_t /*i*/) { *seconds = seconds_on_device(); });
}

}  // namespace cnnbench::cuda
