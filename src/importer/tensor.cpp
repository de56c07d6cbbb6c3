#include "importer/tensor.h"

#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>

#include "base/file.h"
#include "base/lists.h"
#include "importer/selection.h"

namespace cnnbench::importer {
namespace {

Value parameter_from(const Tensor& x, const Constant& constant, const Shape& shape, std::string_view name) {
  const Scope layer = x.context->claim(name);
  const auto values = [read = constant.read] { return *read(); };
  if (!constant.is_learned && !constant.is_weights) return layer.constant(name, {DType::kF32, shape}, values);
  const bool decays = name == "kernel" || name == "bias";
  const Value value = layer.parameter(name, shape, decays ? Parameter::Role::kWeight : Parameter::Role::kNormScale, {},
                                      !constant.is_learned);
  layer.draft().network.parameters.back().values = values;
  return value;
}

Value row_major(const Tensor& x) {
  if (x.order.is_row_major()) return x.value;
  const auto [shape, op] = x.order.transposition(x.groups());
  if (shape.size() > Transpose::kMostAxes) throw Unsupported("moves more than {} axes at once", Transpose::kMostAxes);
  return x.context->apply(op, {viewed(*x.context, x.value, shape)});
}

}  // namespace

int64_t Tensor::groups() const { return is_per_picture ? context->groups : 1; }

std::optional<double> Tensor::scalar() const {
  if (!constant || constant->is_weights || size() != 1) return std::nullopt;
  return constant->read()->front();
}

Scope Context::claim(std::string_view name) {
  const std::string own = layer.starts_with(kLastLayer) ? "_" + layer : layer;
  const int number = ++claims[fmt::format("{}/{}", own, name)];
  return net / (number == 1 ? own : fmt::format("{}#{}", own, number));
}

void Context::charge(int64_t elements) {
  constexpr int64_t kMostWork = 1 << 26, kMostNodes = 50'000;
  work += elements;
  if (work > kMostWork) throw UserError("its constants and indexes come to more than {} numbers", kMostWork);
  if (std::ssize(graph().nodes()) > kMostNodes) throw UserError("it needs more than {} operations", kMostNodes);
}

void require_sane(const Shape& shape) {
  constexpr int64_t kMostAxes = 10, kMostElements = 1 << 29;
  double elements = 1;
  for (const int64_t length : shape)
    elements *= length < 0 || length > kLongestAxis ? INFINITY : std::max<int64_t>(length, 1);
  if (std::ssize(shape) > kMostAxes) throw Unsupported("has a tensor with more than {} axes", kMostAxes);
  if (elements > kMostElements)
    throw Unsupported("has a tensor of the shape {}, which exceeds cnnbench's limits", shape);
}

Tensor known(Context& context, Shape shape, Numbers numbers, Kind kind) {
  context.charge(std::ssize(numbers));
  auto kept = std::make_shared<const Numbers>(std::move(numbers));
  return {&context, std::move(shape), kind, Constant{[kept] { return kept; }}};
}

Tensor derived(const Tensor& x, Shape shape, Kind kind, const std::function<Numbers(const Numbers&)>& compute) {
  if (!x.constant) throw Unsupported("is supported only on constants");
  require_sane(shape);
  Constant result = *x.constant;
  result.quantized = nullptr;
  if (!result.is_weights) {
    x.context->charge(product_of(shape));
    result.read = [kept = std::make_shared<const Numbers>(compute(*result.read()))] { return kept; };
  } else if (++result.depth > kMaxNesting) {
    throw Unsupported("changes the same weights more than {} times", kMaxNesting);
  } else {
    result.read = [compute, read = result.read] { return std::make_shared<const Numbers>(compute(*read())); };
  }
  return {x.context, std::move(shape), kind, std::move(result)};
}

Numbers numbers_in(const Tensor& x) {
  if (!x.constant || x.constant->is_weights) throw Unsupported("needs a constant where it has a computed tensor");
  x.context->charge(x.size());
  return *x.constant->read();
}

Shape integers_in(const Tensor& x) {
  // A Slice says "to the end" with the largest integer.
  return vector_of(numbers_in(x),
                   [](float number) -> int64_t { return std::fmax(std::fmin(number, 0x1p40F), -0x1p40F); });
}

Tensor computed(const Tensor& like, Value value, const Shape& shape, const Shape& axes) {
  return {.context = like.context,
          .shape = shape,
          .value = value,
          .order = {shape, axes},
          .is_per_picture = like.is_per_picture};
}

Value arranged(const Tensor& x, const Shape& axes, const Shape& shape, std::string_view name) {
  if (x.size() == 0) throw Unsupported("has an empty tensor");
  const Tensor moved = transpose(x, axes);
  if (moved.constant) return parameter_from(moved, *moved.constant, shape.empty() ? Shape{x.size()} : shape, name);
  return shape.empty() ? row_major(moved) : viewed(*x.context, row_major(moved), shape);
}

Tensor on_device(const Tensor& x) {
  return x.constant ? computed(x, arranged(x, counting(x.rank())), x.shape, counting(x.rank())) : x;
}

Value unviewed(const Context& context, Value value) {
  const std::optional<Node> view = context.writer<View>(value);
  return view ? (*view)[View::kX] : value;
}

Value viewed(const Context& context, Value value, const Shape& shape) {
  if (context.graph().type(value).shape != shape) value = unviewed(context, value);
  return context.graph().type(value).shape == shape ? value : context.apply(View{0, shape}, {value});
}

Value converted(const Context& context, Value value, DType dtype) {
  const DType own = context.graph().type(value).dtype;
  if (own == DType::kU8) throw Unsupported("computes with quantized bytes, which only DequantizeLinear may read");
  return own == dtype ? value : context.apply(Cast{dtype}, {value});
}

Value with_channels(const Tensor& like, Value value, int64_t channels) {
  const Context& context = *like.context;
  for (const Value form : {unviewed(context, value), value}) {
    const Shape shape = context.graph().type(form).shape;
    if (shape.size() == 4 && shape[3] == channels) return form;
  }
  const int64_t rows = context.graph().type(value).elements() / channels;
  return viewed(context, value, {like.groups(), 1, rows / like.groups(), channels});
}

Value as_matrix(const Context& context, Value value, int64_t columns) {
  return viewed(context, converted(context, value, DType::kF32),
                {context.graph().type(value).elements() / columns, columns});
}

Tensor reshape(Tensor x, Shape shape) {
  require_sane(shape);
  if (product_of(shape) != x.size()) throw Unsupported("cannot give the shape {} to a tensor of {}", shape, x.shape);
  if (shape == x.shape) return x;
  x.shape = std::move(shape);
  x.unexpanded = nullptr;
  if (x.constant) x.constant->quantized = nullptr;
  return x;
}

Tensor transpose(Tensor x, const Shape& axes) {
  if (!std::ranges::is_permutation(axes, counting(x.rank())))
    throw Unsupported("has the order {} for {} axes", axes, x.rank());
  if (std::ranges::is_sorted(axes)) return x;
  const Shape shape = picked(x.shape, axes);
  if (x.constant) return gather_constant(x, shape, offsets_of(shape, Transpose{axes}.steps_in(x.shape)));
  const std::optional<ElementOrder> order = x.order.transposed(x.shape, axes);
  if (!order) {
    Tensor plain = computed(x, row_major(x), x.shape, counting(x.rank()));
    plain.kind = x.kind;
    return transpose(plain, axes);
  }
  x.order = *order;
  x.shape = shape;
  x.unexpanded = nullptr;
  return x;
}

Shape with_last(Shape axes, int64_t axis) {
  std::erase(axes, axis);
  axes.push_back(axis);
  return axes;
}

}  // namespace cnnbench::importer
