#pragma once

#include <cstddef>

#include <absl/functional/function_ref.h>
#include <dnnl.hpp>

namespace cnnbench::onednn {

// An engine and its queue. Addresses on it may be counted with, but only map() may look behind them.
struct Device {
  Device(dnnl::engine::kind kind, int index, bool only_primitives);

  // With DNNL_MEMORY_ALLOCATE for the address, it owns new memory.
  dnnl::memory memory_at(void* address, const dnnl::memory::desc& desc) const;
  dnnl::memory allocate(int64_t bytes) const;
  // Waits for the queue, and lets the host read and write those bytes.
  void map(const void* address, int64_t bytes, absl::FunctionRef<void(std::byte*)> visit) const;

  bool is_gpu() const { return engine.get_kind() == dnnl::engine::kind::gpu; }

  dnnl::engine engine;
  mutable dnnl::stream stream;
  bool is_foreign;  // None of our CPU kernels may touch its memory.
};

// The one that the calling thread makes kernels for: the CPU, unless another was chosen. Null goes back to that.
const Device& device();
void choose_device(const Device* chosen);

}  // namespace cnnbench::onednn
