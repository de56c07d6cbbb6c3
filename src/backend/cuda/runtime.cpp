#include "backend/cuda/runtime.h"

#include <array>
#include <exception>

#include "base/error.h"

namespace cnnbench::cuda {
namespace {

[[noreturn]] void out_of_memory(const char* what) {
  throw OutOfMemory(fmt::format("too little memory is left for {}", what));
}

void notice_release(std::string_view cause) {
  if (std::uncaught_exceptions() == 0) print_notice(fmt::format("the GPU failed during clean-up: {}.", cause));
}

}  // namespace

void check(cudaError_t status, const char* what) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Clears the error, so that the next launch does not report it again.
  if (status == cudaErrorMemoryAllocation) out_of_memory(what);
  throw UserError("the GPU failed in {}: {} ({}).", what, cudaGetErrorString(status), cudaGetErrorName(status));
}

std::string describe(cudnnStatus_t status) {
  std::array<char, 512> detail{};
  cudnnGetLastErrorString(detail.data(), detail.size());
  return fmt::format("{} {}", cudnnGetErrorString(status), detail.data());
}

void check(cudnnStatus_t status, const char* what) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  if (status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED) out_of_memory(what);
  throw UserError("cuDNN failed in {}: {}", what, describe(status));
}

void check_release(cudaError_t status) {
  if (status != cudaSuccess) notice_release(cudaGetErrorString(status));
}

void check_release(cudnnStatus_t status) {
  if (status != CUDNN_STATUS_SUCCESS) notice_release(cudnnGetErrorString(status));
}

cudaDeviceProp properties_of(int device) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, device), "cudaGetDeviceProperties");
  return properties;
}

Owned<cudaStream_t> make_stream(bool urgent) {
  int least = 0;
  int greatest = 0;
  check(cudaDeviceGetStreamPriorityRange(&least, &greatest), "cudaDeviceGetStreamPriorityRange");
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, urgent ? greatest : least), "cudaStreamCreate");
  return own(stream, cudaStreamDestroy);
}

Owned<cudaEvent_t> make_event(unsigned flags) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "cudaEventCreate");
  return own(event, cudaEventDestroy);
}

CudaStream::CudaStream(Events& events, bool urgent) : events_(&events), stream_(make_stream(urgent)) {
  cudnnHandle_t created = nullptr;
  check(cudnnCreate(&created), "cudnnCreate");
  cudnn_ = own(created, cudnnDestroy);
  check(cudnnSetStream(created, handle()), "cudnnSetStream");
}

void CudaStream::signal(int event) {
  Owned<cudaEvent_t>& known = (*events_)[event];
  if (!known) known = make_event(cudaEventDisableTiming);
  check(cudaEventRecord(known.get(), handle()), "cudaEventRecord");
}

void CudaStream::wait(int event) {
  check(cudaStreamWaitEvent(handle(), events_->at(event).get(), cudaEventWaitDefault), "cudaStreamWaitEvent");
}

void CudaStream::call(const Work& work) {
  const auto run = [](void* function) { (*static_cast<const Work*>(function))(); };
  check(cudaLaunchHostFunc(handle(), run, const_cast<Work*>(&work)), "cudaLaunchHostFunc");
}

void CudaStream::synchronize() { check(cudaStreamSynchronize(handle()), "running its kernels"); }

}  // namespace cnnbench::cuda
