#pragma once

#include "backend/program.h"

namespace cnnbench {

// One answer to a choice: the graph that it leads to, and the kernels for that.
struct Option {
  std::string name;
  Graph graph;
  KernelChoices choices;
  double allowance = 1;  // It wins even if it is this many times slower.
};

// Runs options against each other, on random data of their real shape.
class Racetrack {
 public:
  explicit Racetrack(Backend& backend) : backend_(&backend) {}

  // The name of the fastest whose result agrees with the standard, which is the first that runs. Leaves out those that
  // would not fit in memory. `key` is for notices.
  std::string fastest(const std::string& key, const std::vector<Option>& options);

 private:
  // The same memory serves race after race, as fresh pages cost more than a run.
  Buffer memory_for(int64_t bytes);

  Backend* backend_;
  Buffer memory_;
  int64_t memory_bytes_ = 0;
};

}  // namespace cnnbench
