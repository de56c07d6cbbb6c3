#include "exporter/constants.h"

#include <algorithm>

#include "backend/reference/reference.h"

namespace cnnbench {

std::vector<float> Constants::values_of(Value value) {
  const auto parameter = std::ranges::find(network_->parameters, value, &Parameter::value);
  if (parameter != network_->parameters.end())
    return parameter->values ? parameter->values()
                             : std::vector(network_->graph.type(value).elements(), parameter->start.mean);
  if (!computed_.contains(value))
    compute(*std::ranges::find_if(network_->graph.nodes(),
                                  [&](const Node& node) { return std::ranges::count(node.outputs, value) > 0; }));
  return computed_.at(value);
}

// It computes in fp32, whatever types the graph has.
void Constants::compute(const Node& node) {
  OpSignature signature = signature_of(network_->graph, node);
  if (signature.is<View>()) return void(computed_[node[View::kY]] = values_of(node[View::kX]));
  for (Types* types : {&signature.inputs, &signature.outputs}) {
    for (TensorType& type : *types) type.dtype = DType::kF32;
  }
  std::vector<std::vector<float>> inputs;
  Operands io;
  for (const Value value : node.inputs) io.inputs.push_back(inputs.emplace_back(values_of(value)).data());
  for (const Value value : node.outputs) {
    computed_[value].resize(network_->graph.type(value).elements());
    io.outputs.push_back(computed_[value].data());
  }
  reference::kernel_for(signature).bind(io)(host_->stream(Lane::kMain));
}

}  // namespace cnnbench
