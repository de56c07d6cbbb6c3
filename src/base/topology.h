#pragma once

// Tells which logical CPUs share a physical core or a NUMA node, as hwloc finds it.

#include <map>
#include <span>
#include <vector>

namespace cnnbench {

// The cores of each NUMA node.
using NumaNodes = std::vector<std::vector<int>>;

class Topology {
 public:
  // Reads this machine, or a description such as "pack:2 numa:1 core:8 pu:2". HWLOC_SYNTHETIC also takes one.
  explicit Topology(const char* synthetic = nullptr);
  static const Topology& of_this_machine();

  // Sorts by NUMA node, cache and physical core, so that an even split keeps them whole where it can.
  void sort(std::vector<int>& cores) const;
  int count_physical(std::span<const int> cores) const;
  // Returns those of the cores that are in each NUMA node, and leaves out the nodes with none.
  NumaNodes split_by_node(std::span<const int> cores) const;

 private:
  struct Place {
    int node;
    int physical_core;
  };
  Place place_of(int core) const;

  std::map<int, Place> places_;
};

}  // namespace cnnbench
