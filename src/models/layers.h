#pragma once

// These are the layers that models are built from. Each layer infers its input channels.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/network.h"

namespace cnnbench {

// A network under construction.
struct Draft {
  NetworkOptions options;
  Network network;
  // These are added after the forward pass, so that they do not separate ops that could be fused.
  std::vector<Node> statistics_updates;
};

// A place in a network's tree of layer names: `net / "conv2" / "block1"`.
class Scope {
 public:
  explicit Scope(Draft& draft) : draft_(&draft) {}

  Scope operator/(std::string_view name) const;
  // `net.numbered("block", 2)` is `net / "block2"`.
  Scope numbered(std::string_view name, int64_t number) const {
    return *this / (std::string(name) + std::to_string(number));
  }

  const std::string& path() const { return path_; }
  Draft& draft() const { return *draft_; }
  Graph& graph() const { return draft_->network.graph; }
  int64_t channels(Value x) const { return graph().type(x).channels(); }

  Value apply(Op op, Values inputs) const { return graph().apply(path_, std::move(op), std::move(inputs)); }
  Value parameter(std::string_view name, const Shape& shape, Parameter::Role role, Parameter::Start start,
                  bool is_frozen = false) const;
  // Adds a parameter whose role is kFixed.
  Value constant(std::string_view name, const TensorType& type, std::function<std::vector<float>()> values) const;

 private:
  Draft* draft_;
  std::string path_;
};

// Overrides the default initialisation, in which the weights scale with the fan-in and the bias is zero.
struct StartOptions {
  std::optional<float> deviation;
  float bias = 0;
};

struct ConvOptions {
  int64_t channels;
  Extent kernel;
  int64_t stride = 1;
  Padding padding = Padding::kSame;
  int64_t groups = 1;
  StartOptions start;
};

struct NormOptions {
  double decay = 0.9;
  float epsilon = 1e-5F;
  bool scale = true;
};
// tf_cnn_benchmarks uses these where a model gives no options: in Inception, and before the blocks of ResNet v2.
inline constexpr NormOptions kUnscaledNorm{.decay = 0.999, .epsilon = 1e-3F, .scale = false};

struct PoolOptions {
  int64_t kernel;
  int64_t stride;
  Padding padding = Padding::kValid;
};

// A convolution with no bias and no activation.
Value conv(const Scope& layer, Value x, const ConvOptions& options);
Value batch_norm(const Scope& layer, Value x, const NormOptions& options = {});
Value layer_norm(const Scope& layer, Value x);
Value activate(const Scope& layer, Value x, Activation activation);
Value relu(const Scope& layer, Value x);
Value conv_bias(const Scope& layer, Value x, const ConvOptions& options);
Value conv_relu(const Scope& layer, Value x, const ConvOptions& options);  // This also adds a bias.
Value conv_bn(const Scope& layer, Value x, const ConvOptions& options, const NormOptions& norm = {});
Value conv_bn_relu(const Scope& layer, Value x, const ConvOptions& options, const NormOptions& norm = {});
Value bn_relu(const Scope& layer, Value x, const NormOptions& options = {});

Value max_pool(const Scope& layer, Value x, const PoolOptions& options);
Value average_pool(const Scope& layer, Value x, const PoolOptions& options);
Value global_average_pool(const Scope& layer, Value x);
Value dropout(const Scope& layer, Value x, float keep = 0.5F);
// Stochastic depth, for the end of a residual branch (Huang et al. 2016). build_network sets the chances.
Value drop_path(const Scope& layer, Value branch);
// Reshapes x without copying it. The batch stays the first axis.
Value reshape(const Scope& layer, Value x, int64_t tokens, int64_t channels);

// A dense layer for each pixel or token, with a bias. It starts as in ViT and ConvNeXt.
inline constexpr StartOptions kTransformerStart{.deviation = 0.02F};
Value linear(const Scope& layer, Value x, int64_t channels);

// Dense layers flatten their input in H, W, C order, and have a bias.
Value dense_bias(const Scope& layer, Value x, int64_t channels, const StartOptions& start);
Value dense_relu(const Scope& layer, Value x, int64_t channels, const StartOptions& start = {});
// The dense layer that gives the logits.
Value last_layer(const Scope& net, Value x);

}  // namespace cnnbench
