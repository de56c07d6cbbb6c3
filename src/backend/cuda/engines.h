#pragma once

#include "backend/cuda/operations.h"

namespace cnnbench::cuda {

// One of cuDNN's ways to run some operations, ready to go.
struct Engine {
  // `addresses` are those of the operands, in their order.
  Task bind(const std::vector<void*>& addresses, void* workspace) const;

  std::string name;
  int64_t workspace_bytes;
  Descriptor plan;
};

struct Library {
  cudnnHandle_t handle;
  bool tf32;
  bool has_cublaslt;
};

// Of the cuBLASLt that the program has loaded for cuDNN, if any.
std::optional<std::string> cublaslt_version();

// Makes a candidate of each of cuDNN's first few engines for the operations, in the order of its guesses at their
// speed. cuDNN is asked only when a candidate is made, and once.
std::vector<Candidate> candidates_by_engine(const Library& library, const std::string& name,
                                            std::function<Operations()> describe,
                                            const std::function<Kernel(const Engine&)>& make_kernel);

}  // namespace cnnbench::cuda
