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

// It takes all its memory at the start. An allocation waits for the GPU, and could hang while an all-reduce runs.
class PinnedMailbox : public Mailbox {
 public:
  PinnedMailbox(int64_t bytes, cudaStream_t stream) : room_(bytes), stream_(stream) {}

  void post(void* device, const void* host, int64_t bytes) override {
    if (bytes > room_) throw std::logic_error("a mailbox is too small for an input");
    if (posted_ + bytes > room_) {  // Several batches were fed, and no step ran.
      check(cudaStreamSynchronize(stream_), "a copy");
      posted_ = 0;
    }
    open();
    void* pinned = outbound_.get() + std::exchange(posted_, posted_ + bytes);
    queue_copy(device, std::memcpy(pinned, host, bytes), bytes, cudaMemcpyHostToDevice, stream_);
  }
  void note_arrival() override {
    record(arrived_);
    has_waited_ = true;
  }
  void fetch(void* host, const void* device, int64_t bytes) override {
    const int64_t offset = fetched_.empty() ? 0 : fetched_.back().offset + fetched_.back().bytes;
    if (offset + bytes > room_) throw std::logic_error("a mailbox is too small for the results");
    open();
    fetched_.push_back({host, offset, bytes});
    queue_copy(inbound_.get() + offset, device, bytes, cudaMemcpyDeviceToHost, stream_);
  }
  void close() override { record(closed_); }

  DeviceTimes collect() override {
    check(cudaEventSynchronize(closed_.get()), "running its kernels");
    for (const auto& [host, offset, bytes] : fetched_) std::memcpy(host, inbound_.get() + offset, bytes);
    fetched_.clear();
    posted_ = 0;
    is_open_ = false;
    const double wait = std::exchange(has_waited_, false) ? seconds_until(arrived_) : 0;
    return {wait, seconds_until(closed_) - wait};
  }

 private:
  using Event = Owned<cudaEvent_t>;
  struct Fetched {
    void* host;
    int64_t offset;
    int64_t bytes;
  };

  void record(const Event& event) { check(cudaEventRecord(event.get(), stream_), "cudaEventRecord"); }
  void open() {
    if (!std::exchange(is_open_, true)) record(opened_);
  }
  double seconds_until(const Event& event) const {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, opened_.get(), event.get()), "cudaEventElapsedTime");
    return milliseconds / 1e3;
  }

  int64_t room_;
  cudaStream_t stream_;
  Owned<uint8_t*> outbound_ = allocate_pinned(room_), inbound_ = allocate_pinned(room_);
  Event opened_ = make_event(cudaEventDefault), arrived_ = make_event(cudaEventDefault),
        closed_ = make_event(cudaEventDefault);
  bool is_open_ = false;
  bool has_waited_ = false;
  int64_t posted_ = 0;
  std::vector<Fetched> fetched_;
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

std::unique_ptr<Mailbox> make_pinned_mailbox(int64_t bytes, cudaStream_t main) {
  return std::make_unique<PinnedMailbox>(bytes, main);
}

std::unique_ptr<Staging> make_pinned_staging(int device, int64_t bytes, cudaStream_t main) {
  return std::make_unique<PinnedStaging>(device, bytes, main);
}

}  // namespace cnnbench::cuda
