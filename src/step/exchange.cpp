#include "step/exchange.h"

#include <algorithm>

#include "step/stored_names.h"

namespace cnnbench {

std::vector<Bucket> cut_into_buckets(int64_t elements) {
  constexpr int64_t kSmallest = 1 << 18, kLargest = 1 << 22;
  std::vector<Bucket> buckets;
  for (int64_t end = elements, size = kSmallest; end > 0; end -= size, size = std::min(2 * size, kLargest))
    buckets.insert(buckets.begin(), {std::max<int64_t>(end - size, 0), std::min(size, end)});
  return buckets;
}

void add_exchange(Graph& graph, StoreMap& store, bool overlaps, std::optional<Value> scale) {
  constexpr const char* kLayer = "gradients";
  const TensorType whole = store.at(kGradients).type;
  const auto load = [&](const std::string& name) { return graph.load(name, store.at(name).type); };
  if (scale) store.add(kCompactGradients, {DType::kF16, whole.shape});
  std::vector<Node>& nodes = graph.nodes();
  for (const Bucket bucket : cut_into_buckets(whole.elements())) {
    const auto view_of = [&](const std::string& arena) {
      const std::string name = arena + "/from_" + std::to_string(bucket.first);
      store.add_view(name, {bucket.count}, arena, bucket.first);
      return name;
    };
    const int64_t first_new = std::ssize(nodes);
    Value sent = load(view_of(kGradients));
    // The all-reduce follows every node that touches this bucket or an earlier one, so the transfers stay in order.
    const int64_t begin = store.at(kGradients).offset,
                  end = store.at(graph.name(sent)).offset + graph.type(sent).bytes();
    const auto is_before = [&](Value value) {
      if (!store.contains(graph.name(value))) return false;
      const int64_t offset = store.at(graph.name(value)).offset;
      return begin <= offset && offset < end;
    };
    const auto precedes = [&](const Node& node) {
      return std::holds_alternative<AllReduce>(node.op) || std::ranges::any_of(node.inputs, is_before) ||
             std::ranges::any_of(node.outputs, is_before);
    };
    const int64_t place = overlaps ? nodes.rend() - std::find_if(nodes.rbegin(), nodes.rend(), precedes) : first_new;
    if (scale) {
      sent = graph.apply(kLayer, Cast{DType::kF16, true}, {sent, *scale});
      graph.store(sent, view_of(kCompactGradients));
    }
    graph.store(graph.apply(kLayer, AllReduce{}, {sent}), graph.name(sent));
    std::rotate(nodes.begin() + place, nodes.begin() + first_new, nodes.end());
  }
  if (scale) graph.store(graph.apply(kLayer, Cast{DType::kF32}, {load(kCompactGradients), *scale}), kGradients);
}

}  // namespace cnnbench
