#pragma once

// This file runs batches of matrix products with cuBLASLt. The library is optional, so it is found at run time, and the
// build needs none of its files.

#include "backend/cuda/runtime.h"

namespace cnnbench::cuda {

// Returns a function of the cuBLASLt that the program has loaded, or null if there is none.
void* find_in_cublaslt(const char* name);
std::optional<std::string> cublaslt_version();
// Returns a handle for the current device, or null if the library is missing. All streams can share it.
Owned<void*> open_cublaslt();

// Dense row-major matrices, one after the other. Each row must be aligned to 16 bytes.
struct Matrices {
  Matrices transposed() const { return {data, dtype, count, rows, columns, !is_transposed}; }
  int64_t bytes() const { return count * rows * columns * size_of(dtype); }

  void* data;
  DType dtype;
  int64_t count;
  int64_t rows;  // These two describe the matrix as it is stored.
  int64_t columns;
  bool is_transposed = false;
};

struct Multiplier {
  // NVIDIA recommends this size for the H100.
  static constexpr int64_t kWorkspaceBytes = int64_t{32} << 20;

  // Returns a task for y = factor * a * b, with sums in fp32. y is in fp32, or in the type of a and b.
  Task bind(const Matrices& a, const Matrices& b, const Matrices& y, float factor = 1) const;

  Owned<void*> handle;
  bool tf32;
  void* workspace;
};

}  // namespace cnnbench::cuda
