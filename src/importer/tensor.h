#pragma once

// A Tensor is a value of an ONNX graph on its way into ours. It is either a constant on the host, or the result of
// nodes that have been added to our graph.
//
// The file is read for one picture, so all its shape arithmetic gives constants. A tensor that depends on the picture
// has a hidden first axis for the batch, which no operator of the file can see.

#include <array>
#include <map>
#include <memory>
#include <set>

#include "base/error.h"
#include "importer/element_order.h"
#include "models/layers.h"

namespace cnnbench::importer {

// A form of an operator that cannot run. The message continues a sentence that starts with the operator's name.
class Unsupported : public UserError {
 public:
  using UserError::UserError;
};

// Only these differences between ONNX's element types matter here.
enum class Kind { kFloat, kInteger, kBool, kSignedByte, kUnsignedByte };

// Floats hold all lengths and indexes up to this exactly.
inline constexpr int64_t kLongestAxis = 1 << 24;
using Numbers = std::vector<float>;

struct Context;
struct QuantizedWeights;

struct Constant {
  std::function<std::shared_ptr<const Numbers>()> read;
  std::string name;         // The initializer that it comes from.
  bool is_learned = false;  // Training changes it.
  // Weights are read only when a run starts, and a checkpoint's graph lacks them. So they decide no shape.
  bool is_weights = false;
  int depth = 0;  // The number of steps between the initializer and these weights.
  std::shared_ptr<const QuantizedWeights> quantized;
};

// Says that each element of a tensor is a function of the same element of `source`, by that function's values at a
// fixed set of points.
struct Trace {
  static constexpr int kPoints = 57;

  Value source;
  std::array<double, kPoints> values;
};

struct Tensor {
  int64_t rank() const { return std::ssize(shape); }
  int64_t size() const { return product_of(shape); }
  Shape axes_in_memory() const { return order.axes_in_memory(shape); }
  int64_t groups() const;  // The length of the hidden axis.
  // Returns its one number, if it is known now.
  std::optional<double> scalar() const;
  bool is_same_as(const Tensor& other) const {
    return !constant && value == other.value && shape == other.shape && order == other.order;
  }

  Context* context;
  Shape shape;
  Kind kind = Kind::kFloat;
  std::optional<Constant> constant;

  // The rest is for a tensor that is not constant. The shape of `value` in our graph is any that has the right size.
  Value value;
  ElementOrder order;
  bool is_per_picture = false;
  std::vector<Trace> traces;
  std::shared_ptr<const Tensor> unexpanded;  // It is set if this is only a broadcast of that.
};

// The integers that a constant was made from, and their scales along one axis.
struct QuantizedWeights {
  Tensor levels;
  Numbers scales;
  int64_t axis;
};

// A tensor less its mean over some axes, or its mean, or its variance.
struct Moment {
  enum Stage { kMean, kCentred, kVariance };

  Stage stage;
  Tensor of;
  Shape axes;
  Tensor result;
};

// scale * left * right, and perhaps its softmax.
struct Scores {
  Tensor left;
  Tensor right;
  double scale = 1;
  bool is_softmax = false;
  Tensor result;
};

// The state of one import.
struct Context {
  Graph& graph() const { return net.graph(); }
  DType activation_type() const { return net.draft().options.dtype; }
  Value apply(Op op, Values inputs) const { return (net / layer).apply(std::move(op), std::move(inputs)); }
  // Returns the node that writes a value, if its op is an O.
  template <class O>
  std::optional<Node> writer(Value value) const {
    const auto node = std::ranges::lower_bound(graph().nodes(), value, {}, [](const Node& n) { return n.outputs[0]; });
    const bool fits = node != graph().nodes().end() && node->outputs[0] == value && std::holds_alternative<O>(node->op);
    return fits ? std::optional(*node) : std::nullopt;
  }
  // Returns the present layer, with a number if that already has a parameter of this name.
  Scope claim(std::string_view name);
  // Counts work on the host, and throws once a file has asked for too much.
  void charge(int64_t elements);

  Scope net;
  Value images;
  int64_t groups;
  std::string layer;
  bool has_convolved = false;  // Until then, the graph only prepares the pixels.
  int64_t work = 0;
  std::map<std::string, int> claims;

  // These record where values came from, so that longer patterns can be recognised.
  std::map<Value, Moment> moments;
  std::map<Value, Scores> scores;
  std::set<Value> neutral;  // The ones and zeros of layer norms that have no scale or shift yet.
  std::map<std::pair<Numbers, Numbers>, Values> levels;
};

// Throws unless the shape is within the limits.
void require_sane(const Shape& shape);

Tensor known(Context& context, Shape shape, Numbers numbers, Kind kind = Kind::kFloat);
// Computes a constant from another one. For weights, it does so only when they are read.
Tensor derived(const Tensor& x, Shape shape, Kind kind, const std::function<Numbers(const Numbers&)>& compute);
// Both throw unless it is a constant that is known now.
Numbers numbers_in(const Tensor& x);
Shape integers_in(const Tensor& x);

// `value` holds the axes in this order, and has the hidden axis if `like` has.
Tensor computed(const Tensor& like, Value value, const Shape& shape, const Shape& axes);

// Returns a value that holds x with its axes in this order. A constant becomes a parameter with this name. The value
// gets `shape`, unless that is empty.
Value arranged(const Tensor& x, const Shape& axes, const Shape& shape = {}, std::string_view name = "weight");
// Turns a constant into a parameter.
Tensor on_device(const Tensor& x);

// These add a node only if the value is not yet as it is wanted.
Value viewed(const Context& context, Value value, const Shape& shape);
Value unviewed(const Context& context, Value value);
Value converted(const Context& context, Value value, DType dtype);
// Gives it four axes, of which the last has this length.
Value with_channels(const Tensor& like, Value value, int64_t channels);
// Gives it two axes and fp32, as the primitives want.
Value as_matrix(const Context& context, Value value, int64_t columns);

Tensor reshape(Tensor x, Shape shape);
Tensor transpose(Tensor x, const Shape& axes);
// Returns the axes, with one of them moved to the end.
Shape with_last(Shape axes, int64_t axis);

}  // namespace cnnbench::importer
