#pragma once

// Runs a few nodes on their own, on made-up data of their real shape, and compares their results.

#include <limits>

#include "backend/executor.h"

namespace cnnbench {

// Copies `nodes` of `graph` into a new graph, which loads the inputs of `like` and stores `results`.
Graph excerpt(const Graph& graph, const std::vector<Node>& nodes, const std::vector<Node>& like, const Values& results);

// Programs that read and write the same stored tensors, over one store of random numbers and one work space.
class Experiment {
 public:
  // `graph` is that of any of the programs, and `map` is what compiling them all gave. `memory` has room for the store,
  // and after it for the largest work space.
  Experiment(Backend& backend, const Graph& graph, const StoreMap& map, const Buffer& memory);

  // Returns the device memory that it needs, including room to compare results.
  static int64_t bytes_for(const StoreMap& map, int64_t workspace_bytes) {
    return map.bytes() + map.bytes() / 4 + workspace_bytes;
  }

  // A program that is ready to be timed.
  struct TimedProgram {
    Executor executor;
    double seconds = std::numeric_limits<double>::infinity();  // The time of its fastest run.

    void time();
  };
  TimedProgram enter(Program program);

  // A summary of a result in a sixteenth of its size, so that tuning needs little more memory than running. Each sum
  // weights its elements differently, so a wrong or misplaced element changes it.
  struct Digest {
    std::vector<float> sums;
    float largest = 0;  // The largest of the elements.
  };
  // Times it once, so that results() has what it wrote and nothing else.
  void run_afresh(TimedProgram& timed);
  std::vector<Digest> results() const;
  // True if all sums match within a fraction of the largest element. A different order of additions stays well within
  // that tolerance.
  bool agree(const std::vector<Digest>& expected, const std::vector<Digest>& actual) const;

 private:
  Backend* backend_;
  Store store_;
  Buffer workspace_;
  std::vector<std::string> results_;
  double tolerance_ = 1e-3;
};

}  // namespace cnnbench
