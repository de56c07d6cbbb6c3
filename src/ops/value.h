#pragma once

// The types that an op's rules are written in. ops/op.h describes the rules themselves.

#include <compare>
#include <vector>

#include "base/tensor_type.h"

namespace cnnbench {

class Expr;
class GraphBuilder;
struct Node;

// A tensor of a graph. Each is written once.
struct Value {
  int id = -1;

  auto operator<=>(const Value&) const = default;
};

using Values = std::vector<Value>;
using Types = std::vector<TensorType>;
using Exprs = std::vector<Expr>;

// An op names each of its operands with one of these. Kernels and rules take no bare numbers, so a name that the op
// lacks does not compile, and an input cannot be written to.
template <bool kIsOutput>
struct OperandName {
  size_t index;

  auto operator<=>(const OperandName&) const = default;
};
using In = OperandName<false>;
using Out = OperandName<true>;

// Holds one T for each input of an op. Optional inputs come last.
template <class T>
struct Inputs : std::vector<T> {
  using std::vector<T>::vector;

  const T& operator[](In input) const { return this->at(input.index); }
  bool has(In input) const { return input.index < this->size(); }
};
using InputTypes = Inputs<TensorType>;

// For an op that wraps another. Removes its own inputs from the end of a list, and returns them.
template <class List>
List split_off(List& inputs, size_t count) {
  List own(inputs.end() - count, inputs.end());
  inputs.erase(inputs.end() - count, inputs.end());
  return own;
}

// The gradient for each input of a node. Inputs past the end have none.
using Gradients = std::vector<Value>;

// Allows an output to take the memory of an input that nothing reads later. Every kernel for the op must finish
// reading an element of that input before it writes the same element of the output.
struct Overwrite {
  In input;
  Out output;
};
using Overwrites = std::vector<Overwrite>;

}  // namespace cnnbench
