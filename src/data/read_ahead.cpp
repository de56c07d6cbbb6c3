#include "data/read_ahead.h"

#include <algorithm>

namespace cnnbench {

ReadAhead::ReadAhead(const Source& source, NextStretch next_stretch)
    : source_(&source), next_stretch_(std::move(next_stretch)) {
  plan_coming();
}

void ReadAhead::plan_coming() {
  coming_.clear();
  next_stretch_(coming_);
  coming_sorted_ = coming_;
  std::ranges::sort(coming_sorted_);
  announced_ = 0;
}

void ReadAhead::announce(size_t until) {
  for (; announced_ < until; ++announced_) {
    if (coming_sorted_[announced_] < source_->size()) source_->prefetch(coming_sorted_[announced_]);
  }
}

int64_t ReadAhead::next() {
  if (taken_ == current_.size()) {
    announce(coming_.size());
    current_.swap(coming_);
    taken_ = 0;
    plan_coming();
  }
  announce(taken_ * coming_.size() / current_.size());
  return current_[taken_++];
}

}  // namespace cnnbench
