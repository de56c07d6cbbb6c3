#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "backend/kernel.h"

namespace cnnbench::cpu {

// Runs its calls on a thread of its own, which starts with the first.
class TransferStream : public Stream {
 public:
  void signal(int event) override;
  // What it could wait for ran on the caller's thread, and is over.
  void wait(int /*event*/) override {}
  void synchronize() override;
  void call(const Work& work) override;

  // Holds back the caller until the event. One that this stream never signals is past.
  void await(int event);

 private:
  void serve(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<const Work*> queue_;  // The first may be running.
  int64_t done_ = 0;
  std::map<int, int64_t> calls_before_;  // By event.
  std::jthread thread_;
};

// Host kernels are done when they return, so only the transfers need waiting for.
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
