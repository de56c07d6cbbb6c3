#pragma once

// Shuffles the examples for training. The example at each position of the endless stream depends only on the seed and
// the position.

#include <cstdint>
#include <vector>

#include "base/random.h"

namespace cnnbench {

// Each epoch has every example once. Blocks of neighbouring examples are shuffled first, and then the examples within
// each window. So the reads at any one time fall in a few places, while a batch still mixes hundreds of shards.
class Order {
 public:
  static constexpr int64_t kBlock = 32;
  static constexpr int64_t kWindow = 10240;

  Order(int64_t examples, Random random) : examples_(examples), random_(random) {}

  // This method and the next are fast as long as positions do not jump between windows.
  int64_t at(int64_t position);
  // Returns the first position after the window that contains `position`.
  int64_t window_end(int64_t position);

 private:
  void shuffle_blocks(int64_t epoch);
  void move_to(int64_t position);

  int64_t examples_;
  Random random_;
  int64_t epoch_ = -1;
  std::vector<int64_t> blocks_;
  int64_t last_block_place_ = 0;  // The last block may be short.
  int64_t window_start_ = 0;
  std::vector<int64_t> window_;
};

}  // namespace cnnbench
