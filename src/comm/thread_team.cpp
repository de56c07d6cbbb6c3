#include "comm/thread_team.h"

#include <algorithm>

namespace cnnbench {

ThreadTeam::ThreadTeam(int threads, Team* outer)
    : threads_(threads), outer_(outer), barrier_(threads), given_(threads), values_(threads) {
  for (int index = 0; index < threads; ++index) members_.emplace_back(*this, index);
}

std::vector<std::string> ThreadTeam::gather(int index, std::string mine) {
  given_[index] = std::move(mine);
  barrier_.arrive_and_wait();
  if (index == 0) {
    gathered_.clear();
    for (auto& of_one_process : outer_ ? outer_->gather_values(given_) : std::vector(1, given_))
      std::ranges::move(of_one_process, std::back_inserter(gathered_));
  }
  barrier_.arrive_and_wait();
  return gathered_;
}

void ThreadTeam::sum(int index, std::span<float> values) {
  values_[index] = values.data();
  barrier_.arrive_and_wait();
  // Each thread sums one part of the values into the first thread's buffer, and later copies that part to the others.
  const size_t begin = values.size() * index / threads_, end = values.size() * (index + 1) / threads_;
  float* const total = values_[0];
  for (const float* other : std::span(values_).subspan(1))
    std::transform(total + begin, total + end, other + begin, total + begin, std::plus());
  if (outer_ != nullptr) {
    barrier_.arrive_and_wait();
    if (index == 0) outer_->sum(values);
    barrier_.arrive_and_wait();
  }
  for (float* other : std::span(values_).subspan(1)) std::copy(total + begin, total + end, other + begin);
  barrier_.arrive_and_wait();
}

}  // namespace cnnbench
