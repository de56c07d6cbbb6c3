#pragma once

// This file finds the cuDNN engines that can run a graph of operations, and offers them to the tuner as candidates.

#include "backend/cuda/cublaslt.h"
#include "backend/cuda/operations.h"

namespace cnnbench::cuda {

// A cuDNN engine with a finalized execution plan.
struct Engine {
  // `addresses` has the address of each operand, in the order in which the operands were declared.
  Task bind(const std::vector<void*>& addresses, void* workspace) const;

  std::string name;
  int64_t workspace_bytes;
  Descriptor plan;
};

struct Library {
  cudnnHandle_t handle;
  bool tf32;
  bool has_cublaslt;      // True if cuDNN can call it.
  Owned<void*> cublaslt;  // The handle for our own calls, or null.
  int most_shared_bytes;  // The shared memory that a block may have.
};

// Returns a candidate for each of the first few engines, in the order that cuDNN's heuristic ranks their speed. cuDNN
// is queried only once, when the first candidate is made.
std::vector<Candidate> candidates_by_engine(const Library& library, const std::string& name,
                                            std::function<Operations()> describe,
                                            const std::function<Kernel(const Engine&)>& make_kernel);

}  // namespace cnnbench::cuda
