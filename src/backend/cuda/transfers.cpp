#include "backend/cuda/transfers.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/text.h"

namespace cnnbench::cuda {
namespace {

Owned<uint8_t*> allocate_pinned(int64_t bytes) {
  void* memory = nullptr;
  check(cudaMallocHost(&memory, bytes), "pinned buffers on the host");
  return own(static_cast<uint8_t*>(memory), cudaFreeHost);
}

void queue_copy(void* to, const void* from, int64_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  check(cudaMemcpyAsync(to, from, bytes, kind, stream), "cudaMemcpyAsync");
}

class PinnedMailbox : public Mailbox {
 public:
  explicit PinnedMailbox(cudaStream_t stream) : stream_(stream) {}

  void post(void* device, const void* host, int64_t bytes) override {
    void* pinned = std::memcpy(take_parcel(bytes, nullptr), host, bytes);
    queue_copy(device, pinned, bytes, cudaMemcpyHostToDevice, stream_);
  }
  void fetch(void* host, const void* device, int64_t bytes) override {
    queue_copy(take_parcel(bytes, host), device, bytes, cudaMemcpyDeviceToHost, stream_);
  }
  void close() override { check(cudaEventRecord(closed_.get(), stream_), "cudaEventRecord"); }

  double collect() override {
    check(cudaEventSynchronize(closed_.get()), "running its kernels");
    for (const Parcel& parcel : std::span(parcels_).first(std::exchange(taken_, 0))) {
      if (parcel.receiver != nullptr) std::memcpy(parcel.receiver, parcel.memory.get(), parcel.bytes);
    }
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, opened_.get(), closed_.get()), "cudaEventElapsedTime");
    return milliseconds / 1e3;
  }

 private:
  struct Parcel {
    Owned<uint8_t*> memory;
    int64_t room = 0;
    int64_t bytes = 0;
    void* receiver = nullptr;  // Where a fetched parcel goes on the host.
  };

  // Each step makes the same copies, so only the first allocates.
  void* take_parcel(int64_t bytes, void* receiver) {
    if (taken_ == 0) check(cudaEventRecord(opened_.get(), stream_), "cudaEventRecord");
    if (taken_ == parcels_.size()) parcels_.emplace_back();
    Parcel& parcel = parcels_[taken_++];
    if (parcel.room < bytes) parcel = {allocate_pinned(bytes), bytes};
    parcel.bytes = bytes;
    parcel.receiver = receiver;
    return parcel.memory.get();
  }

  cudaStream_t stream_;
  Owned<cudaEvent_t> opened_ = make_event(cudaEventDefault);
  Owned<cudaEvent_t> closed_ = make_event(cudaEventDefault);
  std::vector<Parcel> parcels_;
  size_t taken_ = 0;
};

// Pinned host memory and a GPU buffer of the same size. The upload has its own stream, so it overlaps earlier steps.
class PinnedStaging : public Staging {
 public:
  PinnedStaging(int device, int64_t bytes, cudaStream_t main) : device_(device), size_(bytes), main_(main) {}

  std::span<uint8_t> bytes() override { return {pinned_.get(), static_cast<size_t>(size_)}; }
  void send() override {
    check(cudaSetDevice(device_), "cudaSetDevice");
    queue_copy(twin_.get(), pinned_.get(), size_, cudaMemcpyHostToDevice, stream_.get());
    check(cudaEventRecord(sent_.get(), stream_.get()), "cudaEventRecord");
  }
  void deliver(void* device) const override {
    check(cudaStreamWaitEvent(main_, sent_.get(), cudaEventWaitDefault), "cudaStreamWaitEvent");
    queue_copy(device, twin_.get(), size_, cudaMemcpyDeviceToDevice, main_);
  }

 private:
  int device_;
  int64_t size_;
  cudaStream_t main_;
  Buffer twin_ = allocate_on_device(size_);
  Owned<uint8_t*> pinned_ = allocate_pinned(size_);
  Owned<cudaStream_t> stream_ = make_stream(false);
  Owned<cudaEvent_t> sent_ = make_event(cudaEventDisableTiming);
};

}  // namespace

Buffer allocate_on_device(int64_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, std::max<int64_t>(bytes, 1)), fmt::format("{} on the GPU", format_bytes(bytes)).c_str());
  return own(static_cast<std::byte*>(memory), cudaFree);
}

std::unique_ptr<Mailbox> make_pinned_mailbox(cudaStream_t main) { return std::make_unique<PinnedMailbox>(main); }

std::unique_ptr<Staging> make_pinned_staging(int device, int64_t bytes, cudaStream_t main) {
  return std::make_unique<PinnedStaging>(device, bytes, main);
}

}  // namespace cnnbench::cuda
