#include "backend/cpu/conv/tiling.h"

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
  if (products.method == Method::kWinograd) return megabytes < 1 ? 18 : megabytes < 4 ? 24 : megabytes < 12 ? 36 : 72;
  constexpr int64_t kBlockWords = 96 << 10;
  if (filter_words <= kBlockWords) return 72;
  return std::clamp<int64_t>(kBlockWords / products.depth_in_words() / kTileRows * kTileRows, 48, 96);
}

Partition partition_into_blocks(int64_t count, int64_t grain, int64_t most) {
  return {count, grain, divide_up(count, most)};
}

}  // namespace

ForwardTiling::ForwardTiling(const Products& products, int64_t panel, int threads) : Products(products) {
  double least = std::numeric_limits<double>::infinity();
  for (int64_t parts = 1; parts <= std::min<int64_t>(threads, divide_up(pass.outputs, panel)); ++parts) {
    const Partition down{windows.positions(), 1, std::min(threads / parts, windows.positions())};
    const Partition across{pass.outputs, panel, parts};
    const double cost = down.largest() * (across.largest() + packing_cost(method)) + across.largest() * kFetchCost;
    if (cost < least) least = cost, rows = down, columns = across;
  }
  block_rows = std::min(rows.largest(), rows_in_block(*this, filter_words() / columns.parts));
}

FilterGradientTiling::FilterGradientTiling(const Products& products, int64_t panel, int most_threads)
    : Products(products) {
  const bool winograd = method == Method::kWinograd;
  const int64_t most_sums = winograd ? 16 << 10 : 256 << 10;
  constexpr int64_t kLargestSide = 1024;
  double least = std::numeric_limits<double>::infinity();
  for (int64_t height = kLineWords; height <= kLargestSide; height *= 2) {
    for (int64_t width = panel; width <= kLargestSide && height * width <= most_sums; width *= 2) {
      const Partition down = partition_into_blocks(depth, kLineWords, height),
                      across = partition_into_blocks(pass.outputs, panel, width);
      const int64_t blocks = down.parts * across.parts;
      const double sums = down.largest() * across.largest();
      const double for_position = sums + packing_cost(method) * (down.largest() + across.largest());
      for (int64_t parts = 1; parts <= std::min<int64_t>(most_threads, windows.positions()); ++parts) {
        const Partition along{windows.positions(), 1, parts};
        const double reducing = kReduceCost * (parts - 1) * gradient_words() / points / most_threads;
        const double cost =
            divide_up(blocks * parts, most_threads) * (along.largest() * for_position + kFetchCost * sums) + reducing;
        if (cost < least) least = cost, positions = along, rows = down, columns = across;
      }
    }
  }
  // This limit keeps a panel of the right operand in the L1 cache, and Winograd's many operands in the L2 cache.
  const int64_t most_words = winograd ? 48 : std::min<int64_t>((5 << 10) / panel, 192);
  chunk_words = std::min(divide_up(positions.largest(), terms_per_word()), most_words);
  threads = std::min<int64_t>(most_threads, items());
}

}  // namespace cnnbench::cpu
