#include "data/order.h"

#include <algorithm>
#include <numeric>

#include "base/tensor_type.h"

namespace cnnbench {

int64_t Order::at(int64_t position) {
  const int64_t examples = epoch_order_.size();
  if (position / examples != epoch_) shuffle(position / examples);
  return epoch_order_[position % examples];
}

void Order::shuffle(int64_t epoch) {
  epoch_ = epoch;
  Random random = random_ / epoch;
  const int64_t examples = epoch_order_.size();
  std::vector<int64_t> blocks(divide_up(examples, kBlock));
  std::iota(blocks.begin(), blocks.end(), 0);
  random.shuffle(std::span(blocks));

  auto next = epoch_order_.begin();
  for (const int64_t block : blocks) {
    for (int64_t index = block * kBlock; index < std::min((block + 1) * kBlock, examples); ++index) *next++ = index;
  }
  // Windows of equal size: a short last one would hold only a few blocks, which may be a few classes.
  const int64_t windows = divide_up(examples, kWindow);
  for (int64_t window = 0; window < windows; ++window) {
    const int64_t start = examples * window / windows;
    random.shuffle(std::span(epoch_order_).subspan(start, examples * (window + 1) / windows - start));
  }
}

}  // namespace cnnbench
