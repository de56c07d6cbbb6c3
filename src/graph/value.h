#pragma once

#include <compare>
#include <vector>

#include "base/tensor_type.h"

// What an op's rules are written in. See graph/op.h for the rules themselves.
namespace cnnbench {

class Graph;
struct Node;

// A tensor of a Graph. Each is written once.
struct Value {
  int id = -1;
  auto operator<=>(const Value&) const = default;
};

using Values = std::vector<Value>;
using Types = std::vector<TensorType>;

// The gradient for each input of a node. Inputs past the end have none.
using Gradients = std::vector<Value>;

// Permission for an output to take the memory of an input that nothing reads later. Every kernel for the op must
// read an element of that input for the last time before it writes the same element of the output.
struct Overwrite {
  int input;
  int output;
};
using Overwrites = std::vector<Overwrite>;

}  // namespace cnnbench
