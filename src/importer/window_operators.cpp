#include <algorithm>
#include <numeric>

#include "base/lists.h"
#include "importer/call.h"

// Convolution and pooling, along one or two axes.
namespace cnnbench::importer {
namespace {

const Shape kChannelsLast{0, 2, 3, 1};

// A tensor with one axis after its channels becomes a picture of one row.
Tensor as_picture(const Tensor& x) {
  if (x.rank() != 3 && x.rank() != 4)
    throw Unsupported("slides along {} axes, but cnnbench supports only 1 or 2", x.rank() - 2);
  return x.rank() == 4 ? x : reshape(x, {x.shape[0], x.shape[1], 1, x.shape[2]});
}

// Reads a node's window, and runs one of our ops with it.
class Sliding {
 public:
  // `size` has a length for each axis that the node slides along.
  Sliding(const Call& call, const Shape& size) : x_(as_picture(call[0])), shape_(call.result_shape()) {
    const size_t count = call[0].rank() - 2;
    const Shape strides = call.integers("strides", Shape(count, 1)), pads = call.integers("pads", Shape(2 * count));
    if (size.size() != count || strides.size() != count || pads.size() != 2 * count || shape_.size() != 2 + count ||
        product_of(shape_) == 0 || x_.size() == 0 || product_of(size) == 0 || std::ranges::min(pads) < 0)
      throw Unsupported("has a window that does not fit its input");
    const std::string rule = call.text("auto_pad", "NOTSET");
    axes_[0] = {.stride = strides[0]};
    for (size_t i = 0; i < count; ++i) {
      Axis& axis = axes_[2 - count + i] = {size[i], strides[i], pads[i], pads[count + i], shape_[2 + i]};
      if (!rule.starts_with("SAME")) continue;
      const int64_t total = std::max<int64_t>((axis.output - 1) * axis.stride + axis.size - call[0].shape[2 + i], 0);
      axis.before = (total + (rule == "SAME_LOWER")) / 2;
      axis.after = total - axis.before;
    }
  }

  // Takes over the work of a Pad before the node, if that only adds zeros around the picture.
  void absorb_padding(const Call& call) {
    const std::optional<Call> pad = call.writer_of(0, "Pad");
    if (!pad || call[0].rank() != 4 || pad->has(3) || pad->text("mode", "constant") != "constant" ||
        pad->scalar("value", 0, 2) != 0)
      return;
    const Shape pads = pad->integers("pads", {}, 1);
    if (picked(pads, {0, 1, 4, 5}) != Shape(4) || std::ranges::min(pads) < 0) return;
    x_ = (*pad)[0];
    for (int i = 0; i < 2; ++i) axes_[i].before += pads[2 + i], axes_[i].after += pads[6 + i];
  }

  // Turns the padding into zeros of the input.
  void store_padding() {
    for (int64_t number = 2; Axis& axis : axes_)
      x_ = pad_with_zeros(x_, number++, std::exchange(axis.before, 0), std::exchange(axis.after, 0));
  }

  bool has_windows_of_padding() const {
    return std::ranges::any_of(axes_, [](const Axis& axis) { return std::max(axis.before, axis.after) >= axis.size; });
  }

  // Our windows have one stride for both axes. Where the node's differ, some of the results are dropped afterwards.
  Tensor run(const std::function<Value(Value, const Window&)>& op) const {
    const int64_t stride = std::gcd(axes_[0].stride, axes_[1].stride);
    const auto slide = [&](const Axis& axis, int64_t input) -> Slide {
      const int64_t last_start =
          std::max((axis.output - 1) * axis.stride, axis.before + input + axis.after - axis.size);
      if ((axis.output - 1) * axis.stride >= axis.before + input) throw Unsupported("has a window outside its input");
      return {input, last_start / stride + 1, axis.size, stride, axis.before};
    };
    const Window window(x_.groups() * x_.shape[0], slide(axes_[0], x_.shape[2]), slide(axes_[1], x_.shape[3]));
    const Shape shape{x_.shape[0], shape_[1], window.rows.output, window.columns.output};
    require_sane(shape);
    Tensor y =
        computed(x_, op(arranged(x_, kChannelsLast, window.input_shape(x_.shape[1])), window), shape, kChannelsLast);
    for (int64_t number = 2; const Axis& axis : axes_)
      y = take(y, number++, sequence(0, axis.output, axis.stride / stride));
    return reshape(y, shape_);
  }

 private:
  struct Axis {
    int64_t size = 1;
    int64_t stride;
    int64_t before = 0;
    int64_t after = 0;
    int64_t output = 1;
  };

  Tensor x_;
  Shape shape_;
  std::array<Axis, 2> axes_;
};

// A dilated filter gets zeros between its taps.
Tensor dilated_filter(const Call& call) {
  Tensor filter = call[1];
  const Shape dilations = call.integers("dilations", {});
  for (int64_t axis = 2; const int64_t step : dilations) {
    if (axis >= filter.rank() || filter.size() == 0) throw Unsupported("has dilations that do not fit its filter");
    const Shape places = sequence(0, (filter.shape[axis] - 1) * step + 1);
    if (step > 1)
      filter =
          take(on_device(filter), axis, vector_of(places, [&](int64_t i) { return i % step == 0 ? i / step : kZero; }));
    ++axis;
  }
  return filter;
}

Tensor convolution_node(const Call& call) {
  const Tensor filter = dilated_filter(call), taps = as_picture(filter);
  const int64_t groups = call.integer("group", 1), inputs = taps.shape[1] * groups, outputs = taps.shape[0];
  Sliding sliding(call, {filter.shape.begin() + 2, filter.shape.end()});
  if (filter.is_per_picture) throw Unsupported("has a filter that depends on the picture");
  const Shape size(call[1].shape.begin() + 2, call[1].shape.end());
  if (inputs != call[0].shape[1] || outputs % groups != 0 || call.integers("kernel_shape", size) != size)
    throw Unsupported("has a filter that does not fit its input");
  sliding.absorb_padding(call);
  if (sliding.has_windows_of_padding()) sliding.store_padding();
  const Tensor y = sliding.run([&](Value x, const Window& window) {
    return convolve(call, x, {window, inputs, outputs, groups}, taps, {2, 3, 1, 0});
  });
  Shape along_channels(y.rank() - 1, 1);
  along_channels[0] = outputs;
  return call.has(2) ? y + reshape(call[2], along_channels) : y;
}

Sliding pooling_window(const Call& call) {
  const Shape dilations = call.integers("dilations", {});
  if (std::ranges::any_of(dilations, [](int64_t step) { return step > 1; }))
    throw Unsupported("has dilations, which cnnbench does not support");
  Sliding sliding(call, call.integers("kernel_shape", {}));
  if (call.integer("count_include_pad", 0) != 0) sliding.store_padding();
  if (sliding.has_windows_of_padding()) throw Unsupported("has a window outside its input");
  return sliding;
}

// Rounding keeps the order of numbers, so the maximum of quantized ones is that of their bytes.
Tensor max_pooling(const Call& call) {
  const Context& context = call.context();
  return pooling_window(call).run([&](Value x, const Window& window) {
    if (std::optional<Node> source = context.writer<Dequantize>(x)) {
      source->inputs[0] = context.apply(QuantizedMaxPool{window}, {source->inputs[0]});
      return context.apply(Dequantize{}, source->inputs);
    }
    if (window.taps() > UINT8_MAX) throw Unsupported("has a window of more than {} cells", UINT8_MAX);
    return context.apply(MaxPool{window}, {converted(context, x, context.activation_type())});
  });
}

Tensor average_pooling(const Call& call) {
  const Context& context = call.context();
  return pooling_window(call).run([&](Value x, const Window& window) {
    return context.apply(AveragePool{window}, {converted(context, x, context.activation_type())});
  });
}

Operator over_each_picture(Tensor (*reduce)(const Tensor&, const Shape&)) {
  return [=](const Call& call) {
    if (call[0].rank() < 2 || call[0].size() == 0) throw Unsupported("needs an input with channels");
    return reduce(call[0], sequence(2, call[0].rank() - 2));
  };
}

}  // namespace

Operators window_operators() {
  return {{"Conv", convolution_node},
          {"MaxPool", max_pooling},
          {"AveragePool", average_pooling},
          {"GlobalAveragePool", over_each_picture(mean)},
          {"GlobalMaxPool", over_each_picture(largest)}};
}

}  // namespace cnnbench::importer
