#pragma once

// A oneDNN engine and its queue. Addresses on it may be added to, but only map() may read or write what lies there.

#include <absl/functional/function_ref.h>
#include <dnnl.hpp>

#include "backend/kernel.h"

namespace cnnbench::onednn {

struct Device {
  using FindKernel = std::optional<Kernel> (*)(const OpSignature&);

  Device(dnnl::engine::kind kind, int index, FindKernel find_cast = nullptr);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  // The calling thread then makes its kernels for this device.
  void activate() const;

  // With DNNL_MEMORY_ALLOCATE for the address, the result owns new memory.
  dnnl::memory memory_at(void* address, const dnnl::memory::desc& desc) const;
  dnnl::memory allocate(int64_t bytes) const;
  // Waits for the queue, and lets the host read and write those bytes.
  void map(const void* address, int64_t bytes, absl::FunctionRef<void(std::byte*)> visit) const;
  bool is_gpu() const { return engine.get_kind() == dnnl::engine::kind::gpu; }

  dnnl::engine engine;
  mutable dnnl::stream stream;
  FindKernel own_cast;  // If set, it returns a Cast kernel that is faster than oneDNN's reorder.
};

// Returns the device that the calling thread activated last.
const Device& device();

}  // namespace cnnbench::onednn
