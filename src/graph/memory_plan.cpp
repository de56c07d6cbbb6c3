#include "graph/memory_plan.h"

#include <algorithm>
#include <functional>

namespace cnnbench {
namespace {

// Memory that is in use for a range of steps, by one buffer or by a chain of buffers that overwrite each other in
// place.
struct Block {
  int64_t bytes;
  int first_step;
  int last_step;
  std::vector<int> buffers;
  int64_t offset = 0;
};

std::vector<Block> find_blocks(std::span<const int64_t> sizes, std::span<const BufferUse> steps) {
  std::vector<int> last_use(sizes.size());
  for (int step = 0; step < std::ssize(steps); ++step) {
    for (const int buffer : steps[step].reads) last_use[buffer] = step;
    for (const int buffer : steps[step].writes) last_use[buffer] = step;
  }

  constexpr int kNone = -1;
  std::vector<Block> blocks;
  std::vector<int> block_of(sizes.size(), kNone);
  for (int step = 0; step < std::ssize(steps); ++step) {
    const BufferUse& use = steps[step];
    for (const Overwrite overwrite : use.overwrites) {
      const int from = use.reads[overwrite.input.index];
      const int to = use.writes[overwrite.output.index];
      if (last_use[from] == step && sizes[from] == sizes[to] && std::ranges::count(use.reads, from) == 1) {
        block_of[to] = block_of[from];
      }
    }
    for (const int buffer : use.writes) {
      if (sizes[buffer] == 0) continue;
      if (block_of[buffer] == kNone) {
        block_of[buffer] = blocks.size();
        blocks.push_back({.bytes = round_up(sizes[buffer], kAlignment), .first_step = step});
      }
      blocks[block_of[buffer]].last_step = last_use[buffer];
      blocks[block_of[buffer]].buffers.push_back(buffer);
    }
  }
  return blocks;
}

}  // namespace

MemoryPlan plan_memory(std::span<const int64_t> sizes, std::span<const BufferUse> steps) {
  std::vector<Block> blocks = find_blocks(sizes, steps);
  std::ranges::stable_sort(blocks, std::greater(), &Block::bytes);

  // Places the largest block first. Each goes in the lowest gap between the blocks that are alive at the same time.
  MemoryPlan plan{.offsets = std::vector<int64_t>(sizes.size())};
  std::vector<const Block*> placed;  // Sorted by offset.
  for (Block& block : blocks) {
    for (const Block* other : placed) {
      if (other->last_step < block.first_step || block.last_step < other->first_step) continue;
      if (block.offset + block.bytes <= other->offset) break;
      block.offset = std::max(block.offset, other->offset + other->bytes);
    }
    placed.insert(std::ranges::upper_bound(placed, block.offset, {}, &Block::offset), &block);
    for (const int buffer : block.buffers) plan.offsets[buffer] = block.offset;
    plan.bytes = std::max(plan.bytes, block.offset + block.bytes);
  }
  return plan;
}

}  // namespace cnnbench
