#pragma once

#include <limits>

#include "backend/executor.h"

// What it takes to try a few nodes on their own, on made-up data of their real shape.
namespace cnnbench {

// `nodes` of `graph` as a graph of their own, which loads the inputs of `like` and stores `results`.
Graph excerpt(const Graph& graph, const std::vector<Node>& nodes, const std::vector<Node>& like, const Values& results);

// Programs that read and write the same stored tensors, over one store of random numbers and one work space.
class Experiment {
 public:
  // `graph` is that of any of the programs, and `map` is what compiling them all gave. `memory` has room for the store,
  // and after it for the largest work space.
  Experiment(Backend& backend, const Graph& graph, const StoreMap& map, const Buffer& memory);

  // The back end's bytes that it takes, with room to compare results.
  static int64_t bytes_for(const StoreMap& map, int64_t workspace_bytes) {
    return map.bytes() + map.bytes() / 4 + workspace_bytes;
  }

  // A program that is ready to be timed.
  struct Entrant {
    Executor executor;
    double seconds = std::numeric_limits<double>::infinity();  // Of its fastest run.

    void time();
  };
  Entrant enter(Program program);

  // A result in a sixteenth of its size, so that tuning needs little more memory than running. Each sum gives its
  // elements different weights, so one that is wrong or out of place shows.
  struct Digest {
    std::vector<float> sums;
    float largest = 0;  // Of the elements.
  };
  // Times it once, so that results() has what it wrote and nothing else.
  void run_afresh(Entrant& entrant);
  std::vector<Digest> results() const;
  // Whether no sum is further off than a share of the largest element. Another order of additions stays well within it.
  bool agree(const std::vector<Digest>& expected, const std::vector<Digest>& actual) const;

 private:
  Backend* backend_;
  Store store_;
  Buffer workspace_;
  std::vector<std::string> results_;
  double tolerance_ = 1e-3;
};

}  // namespace cnnbench
