#include "backend/cpu/streams.h"

#include <numeric>

#include "support/files.h"

namespace cnnbench {
namespace {

// The values are plain, so ThreadSanitizer reports any access that the events do not order.
TEST(TransferLane, SeesWhatWasComputedBeforeAndEndsBeforeItsEvent) {
  cpu::TransferStream transfer;
  cpu::ComputeStream compute(transfer);
  std::array<int, 8> buckets{};
  std::vector<Work> doublings;
  doublings.reserve(buckets.size());
  for (int& bucket : buckets) doublings.emplace_back([&bucket] { bucket *= 2; });
  for (int step = 1; step <= 200; ++step) {
    for (int i = 0; i < std::ssize(buckets); ++i) {
      buckets[i] = step + i;
      transfer.call(doublings[i]);
      transfer.signal(i);
    }
    compute.wait(3);
    ASSERT_EQ(std::reduce(buckets.begin(), buckets.begin() + 4), 8 * step + 12);
    step % 2 == 0 ? compute.wait(7) : transfer.synchronize();
    ASSERT_EQ(buckets.back(), 2 * (step + 7));
  }
}

}  // namespace
}  // namespace cnnbench
