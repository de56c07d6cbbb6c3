#include "backend/cpu/conv/tiling.h"

#include <cstdlib>
#include <limits>

namespace cnnbench::cpu {

int64_t knob(const char* name, int64_t standard) {
  const char* v = getenv(name);
  return v ? atoll(v) : standard;
}

namespace {

// Costs are in multiply-adds: as many as could be done in the time that it takes to handle one word.
constexpr double kFetchCost = 16;  // From beyond the core's caches.
constexpr double kReduceCost = 128;

double packing_cost(Method method) { return method == Method::kWinograd ? 16 : 8; }

int64_t rows_in_block(const Products& products, int64_t filter_words) {
  const int64_t kilobytes = filter_words / 256;
  if (products.method == Method::kWinograd)
    return kilobytes <= 700     ? knob("W0", 12)
           : kilobytes <= 3000  ? knob("W1", 24)
           : kilobytes <= 12000 ? knob("W2", 48)
                                : knob("W3", 96);
  if (kilobytes <= knob("DK", 512)) return knob("D0", 48);
  return std::clamp<int64_t>(knob("DW", 98304) / products.depth_in_words() / 6 * 6, knob("D1", 48), knob("D2", 192));
}

Cut cut_into_blocks(int64_t count, int64_t grain, int64_t most) { return {count, grain, divide_up(count, most)}; }

}  // namespace

Convolving::Convolving(const Products& products, int64_t panel, int threads) : Products(products) {
  double least = std::numeric_limits<double>::infinity();
  for (int64_t parts = 1; parts <= std::min<int64_t>(threads, divide_up(pass.outputs, panel)); ++parts) {
    const Cut down{walk.positions(), 1, std::min(threads / parts, walk.positions())};
    const Cut across{pass.outputs, panel, parts};
    const double cost = down.largest() * (across.largest() + packing_cost(method)) + across.largest() * kFetchCost;
    if (cost < least) least = cost, rows = down, columns = across;
  }
  block_rows = std::min(rows.largest(), rows_in_block(*this, filter_words() / columns.parts));
}

Correlating::Correlating(const Products& products, int64_t panel, int most_threads) : Products(products) {
  const bool winograd = method == Method::kWinograd;
  const int64_t most_sums = winograd ? knob("GW", 16384) : knob("GD", 131072);
  constexpr int64_t kLargestSide = 1024;
  double least = std::numeric_limits<double>::infinity();
  for (int64_t height = kLineWords; height <= kLargestSide; height *= 2) {
    for (int64_t width = panel; width <= kLargestSide && height * width <= most_sums; width *= 2) {
      const Cut down = cut_into_blocks(depth, kLineWords, height), across = cut_into_blocks(pass.outputs, panel, width);
      const int64_t blocks = down.parts * across.parts;
      const double sums = down.largest() * across.largest();
      const double for_position = sums + packing_cost(method) * (down.largest() + across.largest());
      for (int64_t parts = 1; parts <= std::min<int64_t>(most_threads, walk.positions()); ++parts) {
        const Cut along{walk.positions(), 1, parts};
        const double reducing = kReduceCost * (parts - 1) * gradient_words() / points / most_threads;
        const double cost =
            divide_up(blocks * parts, most_threads) * (along.largest() * for_position + kFetchCost * sums) + reducing;
        if (cost < least) least = cost, positions = along, rows = down, columns = across;
      }
    }
  }
  chunk_words = std::min(divide_up(positions.largest(), terms_per_word()), winograd ? knob("CW", 64) : knob("CD", 112));
  threads = std::min<int64_t>(most_threads, items());
}

}  // namespace cnnbench::cpu
