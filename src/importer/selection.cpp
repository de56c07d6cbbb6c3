#include "importer/selection.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "base/lists.h"

namespace cnnbench::importer {
namespace {

Shape with_length(Shape shape, int64_t axis, int64_t length) {
  shape[axis] = length;
  return shape;
}

// Returns the number of elements in one slice along an axis, for a buffer with its axes in this order.
int64_t elements_within(const Shape& shape, const Shape& axes, int64_t axis) {
  return product_of(picked(shape, {std::ranges::find(axes, axis) + 1, axes.end()}));
}

// Each run of neighbouring indexes becomes one Slice.
Value join_runs(const Context& context, Value rows, const Shape& indexes, int64_t inner) {
  Values parts;
  int64_t zeros = 0;
  for (size_t i = 0, end = 0; i < indexes.size(); i = end) {
    for (end = i + 1; end < indexes.size() && indexes[end] == indexes[end - 1] + 1;) ++end;
    if (indexes[i] == kZero) {
      zeros += inner;
      continue;
    }
    const Slice slice{indexes[i] * inner, static_cast<int64_t>(end - i) * inner};
    parts.push_back(slice.count == context.graph().type(rows).channels() ? rows : context.apply(slice, {rows}));
    if (zeros > 0) parts.back() = context.apply(Concat{std::exchange(zeros, 0)}, {parts.back()});
    if (constexpr size_t kMostParts = 1024; parts.size() > kMostParts)
      throw Unsupported("cuts a tensor into more than {} pieces", kMostParts);
  }
  if (parts.empty()) throw Unsupported("keeps nothing of its input");
  return parts.size() == 1 && zeros == 0 ? parts[0] : context.apply(Concat{0, zeros}, parts);
}

Tensor take_computed(const Tensor& x, int64_t axis, const Shape& indexes) {
  const Context& context = *x.context;
  const Shape axes = x.axes_in_memory();
  const int64_t length = x.shape[axis], count = std::ssize(indexes), inner = elements_within(x.shape, axes, axis);
  const int64_t slices = x.groups() * x.size() / inner;
  const auto result = [&](Value value) { return computed(x, value, with_length(x.shape, axis, count), axes); };
  if (count == 0 || x.kind != Kind::kFloat) throw Unsupported("has an empty or quantized result");

  if (const int64_t times = count / length;
      times > 1 && std::ranges::equal(indexes, counting(length * times), {}, {}, [&](int64_t i) { return i / times; }))
    return result(context.apply(Repeat{times}, {arranged(x, axes, {slices, 1, 1, inner})}));

  const int64_t step = count > 2 && indexes[0] != kZero ? indexes[1] - indexes[0] : 1;
  if (step > 1 && indexes == sequence(indexes[0], count, step)) {
    const Tensor whole_steps = pad_with_zeros(x, axis, -indexes[0], indexes[0] + count * step - length);
    return result(
        context.apply(Slice{0, inner}, {arranged(whole_steps, axes, {slices / length * count, 1, 1, step * inner})}));
  }
  return result(join_runs(context, with_channels(x, arranged(x, axes), length * inner), indexes, inner));
}

Tensor concatenate_constants(const std::vector<Tensor>& parts, int64_t axis, const Shape& shape) {
  const int64_t outer = product_of(std::span(shape).first(axis));
  const std::vector<Numbers> numbers = vector_of(parts, numbers_in);
  Numbers joined;
  for (int64_t row = 0; row < outer; ++row) {
    for (const Numbers& part : numbers) {
      const int64_t width = std::ssize(part) / outer;
      joined.insert(joined.end(), part.begin() + row * width, part.begin() + (row + 1) * width);
    }
  }
  return known(*parts[0].context, shape, std::move(joined), parts[0].kind);
}

}  // namespace

Tensor gather_constant(const Tensor& x, const Shape& shape, const std::vector<Shape>& offsets) {
  for (const Shape& loop : offsets) x.context->charge(std::ssize(loop));
  return derived(x, shape, x.kind, [offsets, size = product_of(shape)](const Numbers& from) {
    Numbers to;
    to.reserve(size);
    const auto walk = [&](const auto& self, size_t loop, int64_t start) -> void {
      if (loop + 1 == offsets.size()) {
        for (const int64_t offset : offsets[loop]) to.push_back(start + offset < 0 ? 0 : from[start + offset]);
      } else {
        for (const int64_t offset : offsets[loop]) self(self, loop + 1, start + offset);
      }
    };
    if (size > 0) walk(walk, 0, 0);
    return to;
  });
}

std::vector<Shape> offsets_of(const Shape& lengths, const Shape& steps) {
  return vector_of(counting(std::ssize(lengths)),
                   [&](int64_t axis) { return sequence(0, lengths[axis], steps[axis]); });
}

Shape sequence(int64_t first, int64_t count, int64_t step) {
  require_sane({count});
  return vector_of(counting(count), [&](int64_t i) { return first + i * step; });
}

Tensor take(const Tensor& x, int64_t axis, const Shape& indexes) {
  const int64_t length = x.shape[axis];
  const Shape shape = with_length(x.shape, axis, std::ssize(indexes));
  require_sane(shape);
  x.context->charge(std::ssize(indexes));
  for (const int64_t index : indexes) {
    if (index != kZero && (index < 0 || index >= length))
      throw Unsupported("has the index {} for a length of {}", index, length);
  }
  if (shape == x.shape && indexes == counting(length)) return x;
  if (!x.constant) return take_computed(x, axis, indexes);
  const Shape steps = Transpose{counting(x.rank())}.steps_in(x.shape);
  std::vector<Shape> offsets = offsets_of(shape, steps);
  offsets[axis] = vector_of(indexes, [&](int64_t index) { return index == kZero ? kZero : index * steps[axis]; });
  return gather_constant(x, shape, offsets);
}

Tensor pad_with_zeros(const Tensor& x, int64_t axis, int64_t before, int64_t after) {
  const int64_t length = x.shape[axis];
  return take(x, axis, vector_of(sequence(-before, before + length + after), [&](int64_t index) {
                return index < 0 || index >= length ? kZero : index;
              }));
}

Shape broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast(b, a);
  Shape shape = a;
  for (auto length = shape.end() - std::ssize(b); const int64_t other : b) {
    if (*length == 1) *length = other;
    if (*length++ != other && other != 1)
      throw Unsupported("has the shapes {} and {}, which do not fit each other", a, b);
  }
  require_sane(shape);
  return shape;
}

Tensor with_rank(const Tensor& x, int64_t rank) {
  Shape shape = x.shape;
  shape.insert(shape.begin(), std::max<int64_t>(rank - x.rank(), 0), 1);
  return reshape(x, shape);
}

Tensor expand(const Tensor& x, const Shape& shape) {
  const Shape whole = broadcast(x.shape, shape);
  Tensor y = with_rank(x, std::ssize(whole));
  if (y.shape == whole) return y;
  // Copies of a learned constant must stay equal in training.
  if (y.constant && y.constant->is_learned) y = on_device(y);
  for (int64_t axis = y.rank() - 1; axis >= 0; --axis) {
    if (y.shape[axis] != whole[axis]) y = take(y, axis, Shape(whole[axis], 0));
  }
  if (!y.constant) y.unexpanded = x.unexpanded ? x.unexpanded : std::make_shared<const Tensor>(x);
  return y;
}

// It is a bias on zeros, as the gradient of a bias adds up over the batch.
Tensor for_each_picture(const Tensor& x) {
  if (x.is_per_picture) return x;
  const Context& context = *x.context;
  const int64_t groups = context.groups, pixels = context.graph().type(context.images).elements() / groups;
  const Value first = context.apply(Slice{0, 1}, {viewed(context, context.images, {groups, 1, 1, pixels})});
  const Value zero = context.apply(Unary{Unary::Function::kLinear}, {as_matrix(context, first, 1)});
  const Value zeros = context.apply(Concat{0, x.size() - 1}, {viewed(context, zero, {groups, 1, 1, 1})});
  const Shape axes = x.axes_in_memory();
  const Value bias = converted(context, arranged(x, axes, {x.size()}), DType::kF32);
  Tensor y = computed(x, context.apply(BiasAdd{}, {zeros, bias}), x.shape, axes);
  y.is_per_picture = true;
  return y;
}

Tensor concatenate(std::vector<Tensor> parts, int64_t axis) {
  Shape shape = with_length(parts.at(0).shape, axis, 0);
  for (const Tensor& part : parts) {
    if (part.rank() != std::ssize(shape) || with_length(part.shape, axis, shape[axis]) != shape)
      throw Unsupported("has the shapes {} and {}, which do not fit each other", parts[0].shape, part.shape);
    shape[axis] += part.shape[axis];
  }
  require_sane(shape);
  if (std::ranges::all_of(parts, [](const Tensor& part) { return part.constant && !part.constant->is_weights; }))
    return concatenate_constants(parts, axis, shape);

  if (product_of(shape) > 0) std::erase_if(parts, [](const Tensor& part) { return part.size() == 0; });
  const Tensor lead =
      std::ranges::max(parts, {}, [](const Tensor& part) { return std::pair(part.is_per_picture, part.size()); });
  const Context& context = *lead.context;
  const Shape axes = lead.axes_in_memory();
  const int64_t inner = elements_within(shape, axes, axis);
  Values values;
  for (const Tensor& part : parts) {
    const Tensor own = lead.is_per_picture ? for_each_picture(part) : part;
    values.push_back(with_channels(own, arranged(own, axes), own.shape[axis] * inner));
  }
  const DType dtype = lead.is_per_picture ? context.activation_type() : DType::kF32;
  const Shape first = context.graph().type(values[0]).shape;
  for (Value& value : values)
    value = viewed(context, converted(context, value, dtype),
                   with_length(first, 3, context.graph().type(value).channels()));
  return computed(lead, values.size() == 1 ? values[0] : context.apply(Concat{}, values), shape, axes);
}

}  // namespace cnnbench::importer
