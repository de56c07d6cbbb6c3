#include "backend/cpu/conv/tiling.h"

#include <bit>
#include <limits>

namespace cnnbench::cpu {

namespace {

// Each cost is the time to handle one word, measured in multiply-adds.
constexpr double kFetchCost = 16;  // The cost of a load that misses the core's own caches.
constexpr double kReduceCost = 128;

double packing_cost(Method method) { return method == Method::kWinograd ? 16 : 8; }

// Small blocks keep everything except the filter in the core's caches. A filter that does not fit there is read again
// for each block, so blocks need more rows to amortise that. The numbers are measured, and the optimum is flat.
int64_t rows_in_block(const Products& products, int64_t filter_words) {
  const int64_t megabytes = filter_words * sizeof(float) >> 20;
  if (products.method == Method::kStrassen) return megabytes >= 12 ? 72 : products.depth > 64 ? 24 : 48;
  if (products.has_many_points()) return megabytes < 1 ? 18 : megabytes < 4 ? 24 : megabytes < 12 ? 36 : 72;
  if (products.method == Method::kWinograd) return 48;
  constexpr int64_t kBlockWords = 96 << 10;
  if (filter_words <= kBlockWords) return 72;
  return std::clamp<int64_t>(kBlockWords / products.depth_in_words() / kTileRows * kTileRows, 48, 96);
}

// The sizes are 1, 2, 3, 4, 6, 8, 12 and so on, times the grain.
int64_t next_size(int64_t size, int64_t grain) {
  return size + std::max<int64_t>(std::bit_floor<uint64_t>(size / grain) / 2, 1) * grain;
}

Partition partition_into_blocks(int64_t count, int64_t grain, int64_t most) {
  return {count, grain, divide_up(count, most)};
}

}  // namespace

ForwardTiling::ForwardTiling(const Products& products, int64_t panel, int threads) : Products(products) {
  double least = std::numeric_limits<double>::infinity();
  for (int64_t parts = 1; parts <= std::min<int64_t>(threads, divide_up(width(), panel)); ++parts) {
    const Partition tall{positions(), 1, std::min(threads / parts, positions())}, wide{width(), panel, parts};
    const double cost = tall.largest() * (wide.largest() + packing_cost(method)) + wide.largest() * kFetchCost;
    if (cost < least) least = cost, rows = tall, columns = wide;
  }
  block_rows = std::min(rows.largest(), rows_in_block(*this, filter_words() / columns.parts));
}

FilterGradientTiling::FilterGradientTiling(const Products& products, int64_t panel, int most_threads)
    : Products(products) {
  const int64_t most_sums = (has_many_points() ? 16 : points > 1 ? 128 : 256) << 10;
  constexpr int64_t kLargestSide = 1024;
  double least = std::numeric_limits<double>::infinity();
  for (int64_t height = kLineWords; height <= kLargestSide; height = next_size(height, kLineWords)) {
    for (int64_t breadth = panel; breadth <= kLargestSide && height * breadth <= most_sums;
         breadth = next_size(breadth, panel)) {
      const Partition tall = partition_into_blocks(depth, kLineWords, height),
                      wide = partition_into_blocks(width(), panel, breadth);
      const int64_t blocks = tall.parts * wide.parts;
      const double sums = tall.largest() * wide.largest();
      const double for_position = sums + packing_cost(method) * (tall.largest() + wide.largest());
      for (int64_t parts = 1; parts <= std::min<int64_t>(most_threads, positions()); ++parts) {
        const Partition along{positions(), 1, parts};
        const double reducing = kReduceCost * (parts - 1) * gradient_words() / points / most_threads;
        const double cost =
            divide_up(blocks * parts, most_threads) * (along.largest() * for_position + kFetchCost * sums) + reducing;
        if (cost < least) least = cost, spans = along, rows = tall, columns = wide;
      }
    }
  }
  // This limit keeps a panel of the right operand in the L1 cache, and Winograd's many operands in the L2 cache.
  const int64_t most_words = has_many_points() ? 48 : std::min<int64_t>((5 << 10) / panel, points > 1 ? 128 : 192);
  chunk_words = std::min(divide_up(spans.largest(), terms_per_word()), most_words);
  threads = std::min<int64_t>(most_threads, items());
}

}  // namespace cnnbench::cpu
