#pragma once

#include <string>
#include <string_view>

#include "graph/value.h"
#include "graph/window.h"

// Pooling ignores padded cells.
namespace cnnbench {

// x -> y, winners
// `winners` has a byte for each output, in which a back end notes for its MaxPoolGrad which cell was the first maximum.
struct MaxPool {
  Window window;

  std::string_view type() const { return "MaxPool"; }
  Types infer(const Types& inputs) const;
  Gradients gradients(Graph& graph, const Node& node, Value dy) const;
  std::string attributes() const { return format_as(window); }
};

// dy, winners -> dx
struct MaxPoolGrad {
  Window window;

  std::string_view type() const { return "MaxPoolGrad"; }
  Types infer(const Types& inputs) const;
  std::string attributes() const { return format_as(window); }
};

// x -> y
struct AveragePool {
  Window window;

  std::string_view type() const { return "AvgPool"; }
  Types infer(const Types& inputs) const;
  Gradients gradients(Graph& graph, const Node& node, Value dy) const;
  std::string attributes() const { return format_as(window); }
};

// dy -> dx
struct AveragePoolGrad {
  Window window;

  std::string_view type() const { return "AvgPoolGrad"; }
  Types infer(const Types& inputs) const;
  std::string attributes() const { return format_as(window); }
};

}  // namespace cnnbench
