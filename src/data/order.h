#pragma once

#include <cstdint>
#include <vector>

#include "base/random.h"

namespace cnnbench {

// Which example stands at each position of the endless training stream: a pure function of the seed and the position.
// Each epoch has every example once. Blocks of neighbours are shuffled, and then the examples within each window, so
// that the reads of any one time fall in few places, while a batch still mixes hundreds of shards.
class Order {
 public:
  static constexpr int64_t kBlock = 32;
  static constexpr int64_t kWindow = 10240;

  Order(int64_t examples, Random random) : random_(random), epoch_order_(examples) {}

  // Quick as long as positions do not jump between epochs.
  int64_t at(int64_t position);

 private:
  void shuffle(int64_t epoch);

  Random random_;
  int64_t epoch_ = -1;
  std::vector<int64_t> epoch_order_;
};

}  // namespace cnnbench
