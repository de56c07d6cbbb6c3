#include "comm/thread_team.h"

#include <algorithm>

namespace cnnbench {
namespace {

// Each text after its length.
std::string packed(const std::vector<std::string>& texts) {
  std::string bytes;
  for (const std::string& text : texts) {
    const size_t size = text.size();
    bytes.append(reinterpret_cast<const char*>(&size), sizeof(size)).append(text);
  }
  return bytes;
}

std::vector<std::string> unpacked(const std::vector<std::string>& packs) {
  std::vector<std::string> texts;
  for (std::string_view bytes : packs) {
    for (size_t size = 0; bytes.size() >= sizeof(size); bytes = bytes.substr(sizeof(size) + size)) {
      std::memcpy(&size, bytes.data(), sizeof(size));
      texts.emplace_back(bytes.substr(sizeof(size), size));
    }
  }
  return texts;
}

}  // namespace

ThreadTeam::ThreadTeam(int threads, Team* outer)
    : threads_(threads), outer_(outer), barrier_(threads), given_(threads), values_(threads) {
  for (int index = 0; index < threads; ++index) members_.emplace_back(*this, index);
}

std::vector<std::string> ThreadTeam::gather(int index, std::string mine) {
  given_[index] = std::move(mine);
  barrier_.arrive_and_wait();
  if (index == 0) gathered_ = outer_ ? unpacked(outer_->gather(packed(given_))) : given_;
  barrier_.arrive_and_wait();
  return gathered_;
}

void ThreadTeam::sum(int index, std::span<float> values) {
  values_[index] = values.data();
  barrier_.arrive_and_wait();
  // Each thread has a part of the values, which it adds up in the first thread's and later hands out.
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
