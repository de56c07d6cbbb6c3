#include "data/order.h"

#include <algorithm>
#include <numeric>

#include "base/tensor_type.h"

namespace cnnbench {

int64_t Order::at(int64_t position) {
  move_to(position);
  return window_[position - window_start_];
}

int64_t Order::window_end(int64_t position) {
  move_to(position);
  return window_start_ + std::ssize(window_);
}

void Order::shuffle_blocks(int64_t epoch) {
  epoch_ = epoch;
  blocks_.resize(divide_up(examples_, kBlock));
  std::iota(blocks_.begin(), blocks_.end(), 0);
  (random_ / epoch).shuffle(std::span(blocks_));
  last_block_place_ = std::ranges::max_element(blocks_) - blocks_.begin();
}

void Order::move_to(int64_t position) {
  if (position >= window_start_ && position < window_start_ + std::ssize(window_)) return;
  if (position / examples_ != epoch_) shuffle_blocks(position / examples_);
  // The windows have equal sizes. A short last window would hold only a few blocks, and so perhaps only a few classes.
  const int64_t windows = divide_up(examples_, kWindow);
  const int64_t number = ((position % examples_ + 1) * windows - 1) / examples_;
  const int64_t start = examples_ * number / windows, end = examples_ * (number + 1) / windows;

  const int64_t gap = std::ssize(blocks_) * kBlock - examples_;
  window_.clear();
  for (int64_t place = start; place < end; ++place) {
    const int64_t padded = place + gap < (last_block_place_ + 1) * kBlock ? place : place + gap;
    window_.push_back(blocks_[padded / kBlock] * kBlock + padded % kBlock);
  }
  // All shuffles of an epoch draw from one random stream. A shuffle of n items takes n - 1 draws.
  Random random = random_ / epoch_;
  random.skip(blocks_.size() - 1 + start - number);
  random.shuffle(std::span(window_));
  window_start_ = epoch_ * examples_ + start;
}

}  // namespace cnnbench
