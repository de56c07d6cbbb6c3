#include <algorithm>
#include <cmath>

#include "base/lists.h"
#include "importer/call.h"

// The operators that make constants, or only move elements.
namespace cnnbench::importer {
namespace {

Numbers floats_of(const auto& numbers) { return {numbers.begin(), numbers.end()}; }

Tensor constant_node(const Call& call) {
  Context& context = call.context();
  const onnx::AttributeProto& value = call.node().attribute().at(0);
  if (value.name() == "value") return call.file().tensor_of(value.t(), context);
  if (value.name() == "value_float") return known(context, {}, {value.f()});
  if (value.name() == "value_floats") return known(context, {value.floats_size()}, floats_of(value.floats()));
  if (value.name() == "value_int") return known(context, {}, floats_of(Shape{value.i()}), Kind::kInteger);
  if (value.name() == "value_ints") return known(context, {value.ints_size()}, floats_of(value.ints()), Kind::kInteger);
  throw Unsupported("has a {}", value.name());
}

Tensor constant_of_shape(const Call& call) {
  const onnx::AttributeProto* value = call.attribute("value");
  const Tensor one = value ? call.file().tensor_of(value->t(), call.context()) : known(call.context(), {}, {0});
  return expand(reshape(one, {}), call.result_shape());
}

Tensor shape_of_input(const Call& call) {
  const Shape& shape = call[0].shape;
  const int64_t rank = std::ssize(shape), start = std::clamp(call.integer("start", 0), -rank, rank);
  const Shape part = picked(shape, sequence(start < 0 ? start + rank : start, call.result_shape().at(0)));
  return known(call.context(), {std::ssize(part)}, floats_of(part), Kind::kInteger);
}

Tensor range(const Call& call) {
  const double start = call.scalar("start", 0, 0), step = call.scalar("delta", 1, 2);
  const double count = std::fmax(std::ceil((call.scalar("limit", 0, 1) - start) / step), 0);
  const Shape steps = sequence(0, std::fmin(count, 2 * kLongestAxis));
  return known(call.context(), {std::ssize(steps)},
               vector_of(steps, [&](int64_t i) -> float { return start + i * step; }), call[0].kind);
}

Tensor cast(const Call& call) {
  const Tensor& x = call[0];
  const Kind kind = kind_of(call.result_type(0));
  if (kind == x.kind) return x;  // The run's precision decides how floats are stored.
  return map_constant(x, kind, [kind](double number) {
    return kind == Kind::kFloat ? number : kind == Kind::kBool ? number != 0 : std::trunc(number);
  });
}

Tensor reshaped(const Call& call) { return reshape(call[0], call.result_shape()); }

Tensor transposed(const Call& call) {
  return transpose(call[0], call.integers("perm", sequence(call[0].rank() - 1, call[0].rank(), -1)));
}

std::vector<Tensor> split(const Call& call) {
  const int64_t axis = call.axis(call.integer("axis", 0));
  std::vector<Tensor> parts;
  for (int64_t output = 0, first = 0; output < call.node().output_size(); ++output) {
    parts.push_back(take(call[0], axis, sequence(first, call.result_shape(output).at(axis))));
    first += parts.back().shape[axis];
  }
  return parts;
}

Tensor slice(const Call& call) {
  const Shape starts = call.integers("starts", {}, 1), axes = call.integers("axes", counting(std::ssize(starts)), 3);
  const Shape steps = call.integers("steps", Shape(starts.size(), 1), 4), shape = call.result_shape();
  if (axes.size() != starts.size() || steps.size() != starts.size())
    throw Unsupported("has lists of different lengths");
  Tensor y = call[0];
  for (size_t i = 0; i < starts.size(); ++i) {
    const int64_t axis = call.axis(axes[i]), length = y.shape[axis];
    const int64_t first = std::max<int64_t>(std::min(starts[i] < 0 ? starts[i] + length : starts[i], length - 1), 0);
    y = take(y, axis, sequence(first, shape.at(axis), std::clamp(steps[i], -length, length)));
  }
  return y;
}

Tensor gather(const Call& call) {
  const int64_t axis = call.axis(call.integer("axis", 0)), length = call[0].shape[axis];
  const Shape indexes =
      vector_of(integers_in(call[1]), [&](int64_t index) { return index < 0 ? index + length : index; });
  return reshape(take(call[0], axis, indexes), call.result_shape());
}

Tensor gather_nd(const Call& call) {
  const Tensor& x = call[0];
  if (call.integer("batch_dims", 0) != 0) throw Unsupported("has batch_dims, which cnnbench does not support");
  const int64_t depth = call[1].rank() == 0 ? 0 : call[1].shape.back();
  if (depth < 1 || depth > x.rank() || x.size() == 0) throw Unsupported("has indexes that do not fit its input");
  Shape rows(call[1].size() / depth);
  for (int64_t i = 0; const int64_t index : integers_in(call[1])) {
    const int64_t length = x.shape[i % depth];
    if (index < -length || index >= length) throw Unsupported("has the index {} for a length of {}", index, length);
    int64_t& row = rows[i++ / depth];
    row = row * length + (index + length) % length;
  }
  const int64_t count = product_of(std::span(x.shape).first(depth));
  return reshape(take(reshape(x, {count, x.size() / count}), 0, rows), call.result_shape());
}

Tensor tile(const Call& call) {
  Tensor y = call[0];
  const Shape shape = call.result_shape();
  for (int64_t axis = 0; axis < y.rank(); ++axis) {
    const int64_t length = std::max<int64_t>(y.shape[axis], 1);
    y = take(y, axis, vector_of(counting(shape.at(axis)), [&](int64_t i) { return i % length; }));
  }
  return y;
}

Tensor pad(const Call& call) {
  const std::string mode = call.text("mode", "constant");
  const Shape pads = call.integers("pads", {}, 1), axes = call.integers("axes", counting(call[0].rank()), 3);
  if (pads.size() != 2 * axes.size() || call[0].size() == 0) throw Unsupported("has pads that do not fit its input");
  if (mode != "constant" && mode != "edge" && mode != "wrap" && mode != "reflect")
    throw Unsupported("has the mode {:?}, which cnnbench does not support", mode);
  const auto padded = [&](Tensor y) {
    for (size_t i = 0; i < axes.size(); ++i) {
      const int64_t axis = call.axis(axes[i]), length = std::max<int64_t>(y.shape[axis], 1);
      const int64_t period = mode == "wrap" ? length : std::max<int64_t>(2 * length - 2, 1);
      const auto source_of = [&](int64_t place) {
        const int64_t phase = (place % period + period) % period;
        return mode == "edge" ? std::clamp<int64_t>(place, 0, length - 1) : phase < length ? phase : period - phase;
      };
      y = mode == "constant"
              ? pad_with_zeros(y, axis, pads[i], pads[axes.size() + i])
              : take(y, axis, vector_of(sequence(-pads[i], pads[i] + length + pads[axes.size() + i]), source_of));
    }
    return y;
  };
  const double filling = mode == "constant" ? call.scalar("value", 0, 2) : 0;
  if (filling == 0) return padded(call[0]);
  const Tensor inside = padded(expand(known(call.context(), {}, {1}), call[0].shape));
  return padded(call[0]) +
         map_constant(inside, call[0].kind, [=](double is_inside) { return is_inside != 0 ? 0 : filling; });
}

// Returns where an output's place lies in the input.
double resized_place(const std::string& mode, double place, double scale, int64_t length, int64_t new_length) {
  if (mode == "asymmetric") return place / scale;
  if (mode == "align_corners") return new_length == 1 ? 0 : place * (length - 1) / (length * scale - 1);
  if (mode == "pytorch_half_pixel" && new_length == 1) return 0;
  if (mode == "half_pixel" || mode == "pytorch_half_pixel") return (place + 0.5) / scale - 0.5;
  throw Unsupported("has the coordinate_transformation_mode {:?}, which cnnbench does not support", mode);
}

Tensor resize(const Call& call) {
  const std::string mode = call.text("mode", "nearest"), rounding = call.text("nearest_mode", "round_prefer_floor");
  if (mode != "nearest" && mode != "linear")
    throw Unsupported("has the mode {:?}, which cnnbench does not support", mode);
  if (call.file().operator_set() < 11 || call.integer("antialias", 0) != 0 || call.attribute("axes") ||
      call.text("keep_aspect_ratio_policy", "stretch") != "stretch")
    throw Unsupported(
        "is supported only from operator set 11 on, and without antialias, axes or keep_aspect_ratio_policy");
  const Shape shape = call.result_shape();
  const Numbers scales = call.has(2) ? numbers_in(call[2]) : Numbers();
  Tensor y = call[0];
  for (int64_t axis = 0; axis < y.rank(); ++axis) {
    const int64_t length = y.shape[axis], count = shape.at(axis);
    const double scale = std::ssize(scales) == y.rank() ? scales[axis] : 1.0 * count / length;
    if (scale == 1) continue;
    const std::vector<double> places = vector_of(counting(count), [&](int64_t i) {
      const double place =
          resized_place(call.text("coordinate_transformation_mode", "half_pixel"), i, scale, length, count);
      return std::fmin(std::fmax(place, 0), length - 1);
    });
    const auto at = [&](auto round) {
      return take(y, axis, vector_of(places, [&](double place) -> int64_t { return round(place); }));
    };
    const auto down = [](double place) { return std::floor(place); };
    const auto up = [](double place) { return std::ceil(place); };
    if (mode == "nearest") {
      y = rounding == "floor"               ? at(down)
          : rounding == "ceil"              ? at(up)
          : rounding == "round_prefer_ceil" ? at([&](double place) { return down(place + 0.5); })
                                            : at([&](double place) { return up(place - 0.5); });
      continue;
    }
    Shape along(y.rank() - axis, 1);
    along[0] = count;
    const Tensor share =
        known(call.context(), along, vector_of(places, [&](double place) -> float { return place - down(place); }));
    y = at(down) * (-share + 1) + at(up) * share;
  }
  return y;
}

// Only a file that was exported for training drops anything.
Tensor dropout_node(const Call& call) {
  const Tensor& x = call[0];
  const double ratio = call.scalar("ratio", 0.5, 1);
  if (call.scalar("training_mode", 0, 2) == 0 || ratio == 0 || !x.is_per_picture) return x;
  if (!(ratio > 0 && ratio < 1)) throw Unsupported("has the ratio {}, which is not between 0 and 1", ratio);
  Context& context = call.context();
  const Shape axes = x.axes_in_memory();
  const Value rows = converted(context, arranged(x, axes, {x.groups(), 1, 1, x.size()}), context.activation_type());
  return computed(x, dropout(context.claim("dropout"), rows, 1 - ratio), x.shape, axes);
}

}  // namespace

Operators shape_operators() {
  return {
      {"Cast", cast},
      {"CastLike", cast},
      {"Concat", [](const Call& call) { return concatenate(call.inputs(), call.axis(call.integer("axis", 0))); }},
      {"Constant", constant_node},
      {"ConstantOfShape", constant_of_shape},
      {"Dropout", dropout_node},
      {"Expand", [](const Call& call) { return expand(call[0], call.result_shape()); }},
      {"Flatten", reshaped},
      {"Gather", gather},
      {"GatherND", gather_nd},
      {"Identity", [](const Call& call) { return call[0]; }},
      {"Pad", pad},
      {"Range", range},
      {"Reshape", reshaped},
      {"Resize", resize},
      {"Shape", shape_of_input},
      {"Size",
       [](const Call& call) { return known(call.context(), {}, floats_of(Shape{call[0].size()}), Kind::kInteger); }},
      {"Slice", slice},
      {"Split", split},
      {"Squeeze", reshaped},
      {"Tile", tile},
      {"Transpose", transposed},
      {"Unsqueeze", reshaped}};
}

}  // namespace cnnbench::importer
