#pragma once

// A Graph is a static computation: a list of nodes in the order that they run.
//
// A value with a name lives in the Store under that name, and so outlasts a step. A node updates a stored tensor when
// an output has the same name as an input. Values without a name live in planned work space.

#include <set>

#include "ops/op.h"

namespace cnnbench {

class Graph final : public GraphBuilder {
 public:
  // A constant does not change between Executor::prepare and the runs after it.
  Value load(std::string name, TensorType type, bool constant = false);
  // Makes a value of the work space, for a node that is not made by add().
  Value declare(TensorType type) { return load("", std::move(type)); }
  void store(Value value, std::string name);
  // Makes a loaded value read another stored tensor of its type.
  void redirect(Value value, std::string name) { tensors_[value.id].name = std::move(name); }

  Values add(const std::string& layer, Op op, Values inputs) override;
  // The nodes that are added from now on belong to this stage.
  void begin_stage(Stage stage) { stage_ = stage; }

  TensorType type(Value value) const override { return tensors_[value.id].type; }
  Types types(const Values& values) const;
  std::string name(Value value) const { return tensors_[value.id].name; }
  bool is_stored(Value value) const { return !tensors_[value.id].name.empty(); }
  bool is_constant(Value value) const { return tensors_[value.id].constant; }
  int value_count() const { return tensors_.size(); }

  const std::vector<Node>& nodes() const { return nodes_; }
  std::vector<Node>& nodes() { return nodes_; }

 private:
  struct Tensor {
    TensorType type;
    std::string name;
    bool constant;
  };

  std::vector<Tensor> tensors_;
  std::vector<Node> nodes_;
  Stage stage_ = Stage::kGradients;
};

// The values that these nodes read but do not write, in the order of their first use.
Values inputs_of(const std::vector<Node>& nodes);

// Returns the value, or a copy if it is a view or is stored already.
Value storable(Graph& graph, Value value);

// Returns the sources, and the first output of each node that depends on them. These values get gradients.
std::set<Value> dependents_of(const Graph& graph, const Values& sources);

// Appends the backward pass: given the gradient of `output`, returns the gradient of each of `sources`. It stops at the
// nodes that depend on no source, so frozen layers cost nothing. A node's rule gives the gradients of all its inputs,
// and remove_dead_nodes drops those that nobody reads.
Values add_gradients(Graph& graph, Value output, Value output_gradient, const Values& sources);

}  // namespace cnnbench
