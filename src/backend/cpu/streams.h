#pragma once

// The CPU back end has two kinds of stream. Kernels run on the caller's thread, and transfers run on a separate thread
// so that they overlap with the kernels.

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "backend/kernel.h"

namespace cnnbench::cpu {

// Runs its calls in order on its own thread, which starts at the first call.
class TransferStream : public Stream {
 public:
  void signal(int event) override;
  // This does nothing, because the work before the event ran on the caller's thread and has already finished.
  void wait(int /*event*/) override {}
  void synchronize() override;
  void call(const Work& work) override;

  // Blocks the caller until the event occurs. Returns at once if this stream has not signalled that event.
  void await(int event);

 private:
  void serve(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<const Work*> queue_;  // The first entry may be running.
  int64_t done_ = 0;
  std::map<int, int64_t> calls_before_;  // For each event, the number of calls that must finish before it occurs.
  std::jthread thread_;
};

// CPU kernels have finished when they return, so this stream only needs to wait for transfers.
class ComputeStream : public Stream {
 public:
  explicit ComputeStream(TransferStream& transfers) : transfers_(&transfers) {}

  void signal(int /*event*/) override {}
  void wait(int event) override { transfers_->await(event); }
  void synchronize() override {}
  void call(const Work& work) override { work(); }

 private:
  TransferStream* transfers_;
};

}  // namespace cnnbench::cpu
