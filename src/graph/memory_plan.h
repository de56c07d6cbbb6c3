#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/value.h"

namespace cnnbench {

// Every tensor starts at a multiple of this: enough for any SIMD width, cache line or GPU library.
inline constexpr int64_t kAlignment = 256;

// The buffers, by number, that one step of a sequence reads and writes.
struct BufferUse {
  std::vector<int> reads;
  std::vector<int> writes;
  Overwrites overwrites;  // By position in `reads` and `writes`.
};

struct MemoryPlan {
  std::vector<int64_t> offsets;  // By buffer.
  int64_t bytes = 0;
};

// Places buffers in one arena, reusing the memory of each after its last use. A buffer of size 0 takes no part.
MemoryPlan plan_memory(std::span<const int64_t> sizes, std::span<const BufferUse> steps);

}  // namespace cnnbench
