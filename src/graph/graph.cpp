#include "graph/graph.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <stdexcept>

#include <fmt/ranges.h>

namespace cnnbench {

Value Graph::load(std::string name, TensorType type, bool constant) {
  tensors_.push_back({std::move(type), std::move(name), constant});
  return {value_count() - 1};
}

void Graph::store(Value value, std::string name) {
  if (is_stored(value)) throw std::logic_error(fmt::format("cannot store {} as {} too", this->name(value), name));
  tensors_[value.id].name = std::move(name);
}

Values Graph::add(const std::string& layer, Op op, Values inputs) {
  const Types input_types = types(inputs);
  Types output_types;
  try {
    output_types = std::visit([&](const auto& o) { return o.infer({input_types.begin(), input_types.end()}); }, op);
  } catch (const std::logic_error& error) {
    throw std::logic_error(
        fmt::format("{} in {}: {}, but got {}", label_of(op), layer, error.what(), fmt::join(input_types, ", ")));
  }
  Values outputs;
  const bool constant = std::ranges::all_of(inputs, [&](Value input) { return is_constant(input); });
  for (TensorType& type : output_types) outputs.push_back(load("", std::move(type), constant));
  nodes_.push_back({std::move(op), std::move(inputs), outputs, layer, stage_});
  return outputs;
}

Types Graph::types(const Values& values) const {
  Types result;
  for (const Value value : values) result.push_back(type(value));
  return result;
}

Values inputs_of(const std::vector<Node>& nodes) {
  std::set<Value> seen;
  Values inputs;
  for (const Node& node : nodes) {
    for (const Value input : node.inputs) {
      if (seen.insert(input).second) inputs.push_back(input);
    }
    seen.insert(node.outputs.begin(), node.outputs.end());
  }
  return inputs;
}

Value storable(Graph& graph, Value value) {
  const auto writer = std::ranges::find(graph.nodes(), Values{value}, &Node::outputs);
  const bool is_view = writer != graph.nodes().end() && std::holds_alternative<View>(writer->op);
  return is_view || graph.is_stored(value) ? graph.apply("copy", Cast{graph.type(value).dtype}, {value}) : value;
}

std::set<Value> dependents_of(const Graph& graph, const Values& sources) {
  std::set<Value> found(sources.begin(), sources.end());
  for (const Node& node : graph.nodes()) {
    if (std::ranges::any_of(node.inputs, [&](Value input) { return found.contains(input); }))
      found.insert(node.outputs[0]);
  }
  return found;
}

Values add_gradients(Graph& graph, Value output, Value output_gradient, const Values& sources) {
  std::map<Value, Value> gradient_of{{output, output_gradient}};
  const std::vector<Node> forward = graph.nodes();
  const std::set<Value> varying = dependents_of(graph, sources);
  for (const Node& node : forward | std::views::reverse) {
    const auto dy = gradient_of.find(node.outputs[0]);
    if (dy == gradient_of.end() || !varying.contains(dy->first)) continue;
    const Gradients gradients = std::visit(
        [&](const auto& op) -> Gradients {
          if constexpr (requires { op.gradients(graph, node, output); }) return op.gradients(graph, node, dy->second);
          throw std::logic_error(fmt::format("{} in {} has no gradient", op.label(), node.layer));
        },
        node.op);
    for (size_t i = 0; i < gradients.size(); ++i) {
      const auto [sum, is_first] = gradient_of.try_emplace(node.inputs[i], gradients[i]);
      if (!is_first) sum->second = graph.apply(node.layer, Add{}, {sum->second, gradients[i]});
    }
  }

  Values result;
  for (const Value source : sources) {
    if (!gradient_of.contains(source)) throw std::logic_error("the output does not depend on " + graph.name(source));
    result.push_back(gradient_of[source]);
  }
  return result;
}

}  // namespace cnnbench
