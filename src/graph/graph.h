#pragma once

#include <string>
#include <vector>

#include "graph/op.h"
#include "graph/value.h"

namespace cnnbench {

struct Node {
  Op op;
  Values inputs;
  Values outputs;
  std::string layer;  // As "conv2/block1/a". Gradient nodes share their layer's name.
};

// A static computation: nodes in the order that they run.
//
// A value with a name lives in the Store under that name, and so outlasts a step. A node updates a stored tensor when
// an output has the same name as an input. Values without a name live in planned work space.
class Graph {
 public:
  // A constant does not change between Executor::prepare and the runs after it.
  Value load(std::string name, TensorType type, bool constant = false);
  void store(Value value, std::string name);

  // Appends a node and returns its outputs. Throws std::logic_error if the inputs break the op's shape rule.
  Values add(const std::string& layer, Op op, Values inputs);
  Value apply(const std::string& layer, Op op, Values inputs) {
    return add(layer, std::move(op), std::move(inputs))[0];
  }

  // By value, as adding a node would move what a reference points to.
  TensorType type(Value value) const { return tensors_[value.id].type; }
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
};

// The values that these nodes read but do not write, in the order of their first use.
Values inputs_of(const std::vector<Node>& nodes);

// Appends the backward pass: given the gradient of `output`, returns the gradient of each of `sources`.
// It also computes gradients that nobody asked for; remove_dead_nodes drops those.
Values add_gradients(Graph& graph, Value output, Value output_gradient, const Values& sources);

}  // namespace cnnbench
