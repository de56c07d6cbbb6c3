#include "models/model.h"

// Szegedy et al.: "Going Deeper with Convolutions" (2014), "Rethinking the Inception Architecture" (2015) and
// "Inception-v4" (2016). As in tf_cnn_benchmarks, none has its auxiliary heads.
namespace cnnbench {
namespace {

using enum Padding;

// The layers here are functions, so that a module can be written as its table of branches.
using Layer = Model::Features;
using Chain = std::vector<Layer>;

// The layers of a chain are numbered from 1, and branches are lettered from a.
Layer chain(Chain layers) {
  return [layers = std::move(layers)](const Scope& scope, Value x) {
    for (size_t i = 0; i < layers.size(); ++i) x = layers[i](scope.numbered("", i + 1), x);
    return x;
  };
}

Layer join(std::vector<Chain> branches) {
  return [branches = std::move(branches)](const Scope& scope, Value x) {
    Values ends;
    for (const Chain& branch : branches) ends.push_back(chain(branch)(scope / std::string(1, 'a' + ends.size()), x));
    return scope.apply(Concat{}, ends);
  };
}

Layer c(int64_t channels, Extent kernel, int64_t stride = 1, Padding padding = kSame) {
  return [=](const Scope& scope, Value x) {
    return conv_bn_relu(scope, x, {channels, kernel, stride, padding}, kUnscaledNorm);
  };
}

Layer plain(int64_t channels, int64_t kernel, int64_t stride = 1) {
  return [=](const Scope& scope, Value x) { return conv_relu(scope, x, {channels, kernel, stride}); };
}

Layer max(int64_t stride, Padding padding) {
  return [=](const Scope& scope, Value x) { return max_pool(scope, x, {3, stride, padding}); };
}

Value average(const Scope& scope, Value x) { return average_pool(scope, x, {3, 1, kSame}); }

Value googlenet(const Scope& net, Value x) {
  const auto module = [](int ones, int before_3, int threes, int before_5, int fives, int pooled) {
    return join({{plain(ones, 1)},
                 {plain(before_3, 1), plain(threes, 3)},
                 {plain(before_5, 1), plain(fives, 5)},
                 {max(1, kSame), plain(pooled, 1)}});
  };
  x = chain({plain(64, 7, 2), max(2, kSame), plain(64, 1), plain(192, 3)})(net / "stem", x);
  x = chain({max(2, kSame), module(64, 96, 128, 16, 32, 32), module(128, 128, 192, 32, 96, 64)})(net / "stage3", x);
  x = chain({max(2, kSame), module(192, 96, 208, 16, 48, 64), module(160, 112, 224, 24, 64, 64),
             module(128, 128, 256, 24, 64, 64), module(112, 144, 288, 32, 64, 64),
             module(256, 160, 320, 32, 128, 128)})(net / "stage4", x);
  x = chain({max(2, kSame), module(256, 160, 320, 32, 128, 128), module(384, 192, 384, 48, 128, 128)})(net / "stage5",
                                                                                                       x);
  return global_average_pool(net / "pool", x);
}

Value inception3(const Scope& net, Value x) {
  const auto a = [](int n) {
    return join({{c(64, 1)}, {c(48, 1), c(64, 5)}, {c(64, 1), c(96, 3), c(96, 3)}, {average, c(n, 1)}});
  };
  const Layer b = join({{c(384, 3, 2, kValid)}, {c(64, 1), c(96, 3), c(96, 3, 2, kValid)}, {max(2, kValid)}});
  const auto factored = [](int n) {
    return join({{c(192, 1)},
                 {c(n, 1), c(n, {1, 7}), c(192, {7, 1})},
                 {c(n, 1), c(n, {7, 1}), c(n, {1, 7}), c(n, {7, 1}), c(192, {1, 7})},
                 {average, c(192, 1)}});
  };
  const Layer d = join({{c(192, 1), c(320, 3, 2, kValid)},
                        {c(192, 1), c(192, {1, 7}), c(192, {7, 1}), c(192, 3, 2, kValid)},
                        {max(2, kValid)}});
  const auto e = [](const Layer& pool) {
    const Layer fork = join({{c(384, {1, 3})}, {c(384, {3, 1})}});
    return join({{c(320, 1)}, {c(384, 1), fork}, {c(448, 1), c(384, 3), fork}, {pool, c(192, 1)}});
  };
  x = chain({c(32, 3, 2, kValid), c(32, 3, 1, kValid), c(64, 3), max(2, kValid), c(80, 1), c(192, 3, 1, kValid),
             max(2, kValid)})(net / "stem", x);
  x = chain({a(32), a(64), a(64)})(net / "grid35", x);
  x = chain({b, factored(128), factored(160), factored(160), factored(192)})(net / "grid17", x);
  x = chain({d, e(average), e(max(1, kSame))})(net / "grid8", x);
  return global_average_pool(net / "pool", x);
}

Value inception4(const Scope& net, Value x) {
  const Layer stem =
      chain({c(32, 3, 2, kValid), c(32, 3, 1, kValid), c(64, 3), join({{max(2, kValid)}, {c(96, 3, 2, kValid)}}),
             join({{c(64, 1), c(96, 3, 1, kValid)}, {c(64, 1), c(64, {7, 1}), c(64, {1, 7}), c(96, 3, 1, kValid)}}),
             join({{c(192, 3, 2, kValid)}, {max(2, kValid)}})});
  const Layer a = join({{average, c(96, 1)}, {c(96, 1)}, {c(64, 1), c(96, 3)}, {c(64, 1), c(96, 3), c(96, 3)}});
  const Layer reduce_a = join({{max(2, kValid)}, {c(384, 3, 2, kValid)}, {c(192, 1), c(224, 3), c(256, 3, 2, kValid)}});
  const Layer b = join({{average, c(128, 1)},
                        {c(384, 1)},
                        {c(192, 1), c(224, {1, 7}), c(256, {7, 1})},
                        {c(192, 1), c(192, {1, 7}), c(224, {7, 1}), c(224, {1, 7}), c(256, {7, 1})}});
  const Layer reduce_b = join({{max(2, kValid)},
                               {c(192, 1), c(192, 3, 2, kValid)},
                               {c(256, 1), c(256, {1, 7}), c(320, {7, 1}), c(320, 3, 2, kValid)}});
  const Layer forked = join({{average, c(256, 1)},
                             {c(256, 1)},
                             {c(384, 1), join({{c(256, {1, 3})}, {c(256, {3, 1})}})},
                             {c(384, 1), c(448, {1, 3}), c(512, {3, 1}), join({{c(256, {3, 1})}, {c(256, {1, 3})}})}});
  x = chain({a, a, a, a})(net / "grid35", stem(net / "stem", x));
  x = chain({reduce_a, b, b, b, b, b, b, b})(net / "grid17", x);
  x = chain({reduce_b, forked, forked, forked})(net / "grid8", x);
  return dropout(net / "pool", global_average_pool(net / "pool", x), 0.8F);
}

}  // namespace

std::vector<Model> inception_models() {
  using enum DefaultSchedule;
  return {
      {"googlenet", "imagenet", 224, 32, kConstant, googlenet},
      {"inception3", "imagenet", 299, 32, kConstant, inception3},
      {"inception4", "imagenet", 299, 32, kConstant, inception4},
  };
}

}  // namespace cnnbench
