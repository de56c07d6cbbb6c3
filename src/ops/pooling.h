#pragma once

// Max and average pooling. Both ignore padded cells.

#include "ops/value.h"
#include "ops/window.h"

namespace cnnbench {

// kWinners has a byte for each output. A back end notes there, for its MaxPoolGrad, which cell was the first maximum.
struct MaxPool {
  static constexpr In kX{0};
  static constexpr Out kY{0}, kWinners{1};

  Window window;

  std::string_view label() const { return "MaxPool"; }
  Types infer(const InputTypes& in) const;
  Gradients gradients(GraphBuilder& graph, const Node& node, Value dy) const;
};

struct MaxPoolGrad {
  static constexpr In kDy{0}, kWinners{1};
  static constexpr Out kDx{0};

  Window window;

  std::string_view label() const { return "MaxPoolGrad"; }
  Types infer(const InputTypes& in) const;
};

struct AveragePool {
  static constexpr In kX{0};
  static constexpr Out kY{0};

  Window window;

  std::string_view label() const { return "AvgPool"; }
  Types infer(const InputTypes& in) const;
  Gradients gradients(GraphBuilder& graph, const Node& node, Value dy) const;
};

struct AveragePoolGrad {
  static constexpr In kDy{0};
  static constexpr Out kDx{0};

  Window window;

  std::string_view label() const { return "AvgPoolGrad"; }
  Types infer(const InputTypes& in) const;
};

}  // namespace cnnbench
