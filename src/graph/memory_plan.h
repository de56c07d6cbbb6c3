#pragma once

// The memory planner gives each buffer an offset in one arena. Buffers whose lifetimes do not overlap can share memory.

#include <cstdint>
#include <span>
#include <vector>

#include "ops/value.h"

namespace cnnbench {

// Every tensor starts at a multiple of this: enough for any SIMD width, cache line or GPU library.
inline constexpr int64_t kAlignment = 256;

// The indices of the buffers that one step of a sequence reads and writes.
struct BufferUse {
  std::vector<int> reads;
  std::vector<int> writes;
  Overwrites overwrites;  // These refer to positions in `reads` and `writes`.
};

struct MemoryPlan {
  std::vector<int64_t> offsets;  // The offset of each buffer.
  int64_t bytes = 0;
};

// Places the largest buffer first. Each gets the lowest offset that is free for its whole lifetime. Buffers of size 0
// are ignored. In this example, 2048 bytes of buffers fit in an arena of 1536:
//
//   buffer   bytes   step 0  1  2  3  4   offset
//   A          512        w  r              1024   A and B are both alive in step 1.
//   B         1024           w  r              0   B is the largest, so it is placed first.
//   C          256              w  r        1024   C reuses the memory of A.
//   D          256                 w  r     1024   Step 3 may overwrite C with D, so they are placed as one.
MemoryPlan plan_memory(std::span<const int64_t> sizes, std::span<const BufferUse> steps);

}  // namespace cnnbench
