#include "base/topology.h"

#include <algorithm>
#include <cerrno>
#include <memory>
#include <set>
#include <system_error>
#include <tuple>

#include <hwloc.h>

namespace cnnbench {

Topology::Topology(const char* synthetic) {
  const auto check = [](int status) {
    if (status != 0) throw std::system_error(errno, std::generic_category(), "hwloc cannot read the topology");
  };
  hwloc_topology_t tree = nullptr;
  check(hwloc_topology_init(&tree));
  const std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)> owner(tree, hwloc_topology_destroy);
  // Otherwise hwloc runs on each core in turn, which is slow on a large or busy machine.
  check(hwloc_topology_set_flags(tree, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING));
  if (synthetic != nullptr) check(hwloc_topology_set_synthetic(tree, synthetic));
  check(hwloc_topology_load(tree));

  // hwloc lists neighbours together. Memory of two kinds, such as HBM and DDR, gives the same CPUs two nodes.
  for (hwloc_obj_t cpu = nullptr; (cpu = hwloc_get_next_obj_by_type(tree, HWLOC_OBJ_PU, cpu)) != nullptr;) {
    const hwloc_obj* node = hwloc_get_next_obj_covering_cpuset_by_type(tree, cpu->cpuset, HWLOC_OBJ_NUMANODE, nullptr);
    const hwloc_obj* core = hwloc_get_ancestor_obj_by_type(tree, HWLOC_OBJ_CORE, cpu);
    places_[cpu->os_index] = {node == nullptr ? 0 : static_cast<int>(node->logical_index),
                              static_cast<int>((core == nullptr ? cpu : core)->logical_index)};
  }
}

const Topology& Topology::of_this_machine() {
  static const Topology kTopology;
  return kTopology;
}

// A CPU that came online later counts as a core of its own.
Topology::Place Topology::place_of(int core) const {
  const auto known = places_.find(core);
  return known == places_.end() ? Place{0, static_cast<int>(places_.size()) + core} : known->second;
}

void Topology::sort(std::vector<int>& cores) const {
  std::ranges::sort(cores, {}, [&](int core) {
    const Place place = place_of(core);
    return std::tuple(place.node, place.physical_core, core);
  });
}

int Topology::count_physical(std::span<const int> cores) const {
  std::set<int> physical;
  for (const int core : cores) physical.insert(place_of(core).physical_core);
  return physical.size();
}

NumaNodes Topology::split_by_node(std::span<const int> cores) const {
  std::map<int, std::vector<int>> by_node;
  for (const int core : cores) by_node[place_of(core).node].push_back(core);
  NumaNodes nodes;
  nodes.reserve(by_node.size());
  for (auto& [node, its_cores] : by_node) nodes.push_back(std::move(its_cores));
  return nodes;
}

}  // namespace cnnbench
