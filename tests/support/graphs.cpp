#include "support/graphs.h"

#include <algorithm>
#include <cmath>
#include <set>

#include <hwy/targets.h>

#include "backend/executor.h"
#include "base/random.h"

namespace cnnbench {

Values inputs_of(const Graph& graph) {
  std::set<Value> seen;
  Values inputs;
  for (const Node& node : graph.nodes()) {
    for (const Value input : node.inputs) {
      if (seen.insert(input).second) inputs.push_back(input);
    }
    seen.insert(node.outputs.begin(), node.outputs.end());
  }
  return inputs;
}

Tensors random_inputs(const Graph& graph, DType exact_in) {
  Tensors tensors;
  for (const Value input : inputs_of(graph)) {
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
  std::fill_n(store.data(), map.bytes(), kPoison);
  std::fill_n(workspace.get(), program.workspace_bytes, kPoison);
  for (const auto& [name, values] : inputs) {
    if (!names.contains(name)) continue;
    const auto& [type, offset] = map.at(name);
    for (int64_t i = 0; i < type.elements(); ++i) store_element(type.dtype, store.data() + offset, i, values.at(i));
  }

  Executor executor(backend, std::move(program), store, workspace);
  executor.prepare();
  for (int i = 0; i < runs; ++i) executor.run();

  for (const std::string& name : names) {
    const auto& [type, offset] = map.at(name);
    const std::span after(store.data() + offset + type.bytes(), store.data() + map.at(name + " guard").offset + 256);
    EXPECT_EQ(std::ranges::count(after, kPoison), std::ssize(after)) << "written past the end of " << name;
  }
  Tensors outputs;
  for (const Node& node : graph.nodes()) {
    for (const Value output : node.outputs) {
      if (!graph.is_stored(output)) continue;
      const auto& [type, offset] = map.at(graph.name(output));
      std::vector<double>& values = outputs[graph.name(output)];
      for (int64_t i = 0; i < type.elements(); ++i)
        values.push_back(load_element(type.dtype, store.data() + offset, i));
    }
  }
  return outputs;
}

testing::AssertionResult all_close(const Tensors& actual, const Tensors& expected, double share) {
  if (expected.empty()) return testing::AssertionFailure() << "nothing to compare";
  for (const auto& [name, want] : expected) {
    const std::vector<double>& got = actual.at(name);
    if (got.size() != want.size()) return testing::AssertionFailure() << name << " has " << got.size() << " elements";
    double largest = 0;
    for (const double value : want) largest = std::fmax(largest, std::isinf(value) ? 0 : std::abs(value));
    for (size_t i = 0; i < want.size(); ++i) {
      if (got[i] == want[i] || std::abs(got[i] - want[i]) <= share * largest ||
          (std::isnan(got[i]) && std::isnan(want[i])))
        continue;
      return testing::AssertionFailure() << name << "[" << i << "] is " << got[i] << ", not " << want[i] << " within "
                                         << share * largest;
    }
  }
  return testing::AssertionSuccess();
}

void for_each_instruction_set(const std::function<void()>& check) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace cnnbench
