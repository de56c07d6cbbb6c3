#include "backend/cpu/streams.h"

namespace cnnbench::cpu {

void TransferStream::signal(int event) {
  const std::scoped_lock lock(mutex_);
  calls_before_[event] = done_ + std::ssize(queue_);
}

void TransferStream::await(int event) {
  std::unique_lock lock(mutex_);
  if (const auto calls = calls_before_.find(event); calls != calls_before_.end())
    changed_.wait(lock, [&] { return done_ >= calls->second; });
}

void TransferStream::synchronize() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return queue_.empty(); });
}

void TransferStream::call(const Work& work) {
  if (!thread_.joinable()) thread_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
  const std::scoped_lock lock(mutex_);
  queue_.push_back(&work);
  changed_.notify_all();
}

void TransferStream::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !queue_.empty(); })) {
    const Work& work = *queue_.front();
    lock.unlock();
    work();
    lock.lock();
    queue_.pop_front();
    ++done_;
    changed_.notify_all();
  }
}

}  // namespace cnnbench::cpu
