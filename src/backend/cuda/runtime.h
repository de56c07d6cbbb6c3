#pragma once

// This file wraps the CUDA runtime. It checks errors, and gives streams, events and handles owners that release them.

#include <cuda_runtime_api.h>
#include <cudnn_graph.h>

#include "backend/kernel.h"

namespace cnnbench::cuda {

// Both throw a UserError if the call failed. `what` names the call.
void check(cudaError_t status, const char* what);
void check(cudnnStatus_t status, const char* what);
std::string describe(cudnnStatus_t status);

// These are for clean-up code, which must not throw. They print a notice, unless an exception is already in flight.
void check_release(cudaError_t status);
void check_release(cudnnStatus_t status);

template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

template <class Handle, class Release>
Owned<Handle> own(Handle handle, Release release) {
  return {handle, [release](Handle owned) { check_release(release(owned)); }};
}

cudaDeviceProp properties_of(int device);

// Creates a stream on the current device that does not wait for the default stream. An urgent one has high priority.
Owned<cudaStream_t> make_stream(bool urgent);

Owned<cudaEvent_t> make_event(unsigned flags);

// The stream of one lane. Each has its own cuDNN handle, because a handle serves one stream at a time.
class CudaStream : public Stream {
 public:
  // The lanes of a device share their events.
  using Events = std::map<int, Owned<cudaEvent_t>>;

  CudaStream(Events& events, bool urgent);
  static CudaStream& of(Stream& stream) { return static_cast<CudaStream&>(stream); }

  void signal(int event) override;
  void wait(int event) override;
  void synchronize() override;
  void call(const Work& work) override;

  cudaStream_t handle() const { return stream_.get(); }
  cudnnHandle_t cudnn() const { return cudnn_.get(); }

 private:
  Events* events_;
  Owned<cudaStream_t> stream_;
  Owned<cudnnHandle_t> cudnn_;
};

}  // namespace cnnbench::cuda
