#include "check/evaluate.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "backend/executor.h"
#include "base/random.h"
#include "graph/memory_plan.h"

namespace cnnbench {

Tensors random_inputs(const Graph& graph, DType exact_in) {
  Tensors tensors;
  for (const Value input : inputs_of(graph.nodes())) {
    Random random = Random(1) / graph.name(input);
    std::vector<double>& values = tensors[graph.name(input)];
    values.resize(graph.type(input).elements());
    if (is_integer(graph.type(input))) continue;
    for (double& value : values) {
      double stored = 0;
      store_element(exact_in, &stored, 0, random.uniform(-1, 1));
      value = load_element(exact_in, &stored, 0);
    }
  }
  return tensors;
}

Tensors evaluate(Backend& backend, const Graph& graph, const Tensors& inputs, const KernelChoices& choices, int runs) {
  constexpr std::byte kPoison{0xFF};
  StoreMap map;
  std::set<std::string> names;
  for (Value value{0}; value.id < graph.value_count(); ++value.id) {
    if (!graph.is_stored(value)) continue;
    names.insert(graph.name(value));
    map.add(graph.name(value), graph.type(value));
    map.add(graph.name(value) + " guard", {DType::kU8, {1}});
  }
  Program program = compile(graph, backend, choices, map);
  const Store store(backend, map);
  const Buffer workspace = backend.allocate(program.workspace_bytes);
  backend.upload(workspace.get(), std::vector(program.workspace_bytes, kPoison).data(), program.workspace_bytes);
  std::vector image(map.bytes(), kPoison);
  for (const auto& [name, values] : inputs) {
    if (!names.contains(name)) continue;
    const auto& [type, offset] = map.at(name);
    for (int64_t i = 0; i < type.elements(); ++i) store_element(type.dtype, &image[offset], i, values.at(i));
  }

  Executor executor(backend, std::move(program), store, workspace);
  for (int run = 0; run < runs; ++run) {
    backend.upload(store.data(), image.data(), map.bytes());
    if (run == 0) executor.prepare();
    executor.run();
  }
  backend.download(image.data(), store.data(), map.bytes());

  for (const std::string& name : names) {
    const auto& [type, offset] = map.at(name);
    const std::span after(&image[offset + type.bytes()], &image[map.at(name + " guard").offset] + kAlignment);
    if (std::ranges::count(after, kPoison) != std::ssize(after))
      throw std::logic_error("a kernel wrote past the end of " + name);
  }
  Tensors outputs;
  for (const Node& node : graph.nodes()) {
    for (const Value output : node.outputs) {
      if (!graph.is_stored(output)) continue;
      const auto& [type, offset] = map.at(graph.name(output));
      std::vector<double>& values = outputs[graph.name(output)];
      for (int64_t i = 0; i < type.elements(); ++i) values.push_back(load_element(type.dtype, &image[offset], i));
    }
  }
  return outputs;
}

std::optional<std::string> first_difference(const Tensors& actual, const Tensors& expected, double share) {
  if (expected.empty()) return "there is nothing to compare";
  for (const auto& [name, want] : expected) {
    const std::vector<double>& got = actual.at(name);
    if (got.size() != want.size()) return fmt::format("{} has {} elements", name, got.size());
    double largest = 0;
    for (const double value : want) largest = std::fmax(largest, std::isinf(value) ? 0 : std::abs(value));
    for (size_t i = 0; i < want.size(); ++i) {
      if (got[i] == want[i] || std::abs(got[i] - want[i]) <= share * largest ||
          (std::isnan(got[i]) && std::isnan(want[i])))
        continue;
      return fmt::format("{}[{}] is {:.7g}, not {:.7g} within {:.2g}", name, i, got[i], want[i], share * largest);
    }
  }
  return std::nullopt;
}

}  // namespace cnnbench
