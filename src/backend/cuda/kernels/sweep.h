#pragma once

// A sweep is one pass over tensors of the same shape, at the speed of memory. Each thread keeps the same few channels
// and walks down the rows, so its per-channel values stay in registers.
//
// For example, take 6272 rows of 512 fp16 channels. One 16-byte pack holds 8 channels, so a row has 64 packs:
//
//                            group 0: packs 0-31   group 1: packs 32-63
//   slab 0: rows  0-31             block 0               block 1
//   slab 1: rows 32-63             block 2               block 3
//   ... (196 slabs)
//
// Thread t of a block takes pack t % 32 of its group, in rows t / 32 + {0, 8, 16, 24} of its slab. A sweep that
// computes sums takes the slabs in reverse order, and leaves partial sums for each slab, which add_up then reduces.

#include <algorithm>
#include <array>

#include "backend/cuda/kernels/elements.h"

// A Body supplies the arithmetic, with these members:
//
//   kInputs, kSums, kWrites         The number of inputs and of per-channel sums, and whether there is an output.
//   channel(c)                      Loads the values that the Body needs for channel c.
//   operator()(channel, in, sums)   Computes one output element from the input elements, and adds to the sums.
namespace cnnbench::cuda {

// This many blocks fill any GPU, and adding up their partial sums still takes almost no time.
inline constexpr int64_t kSweepBlocks = 792;

// The partition of a tensor among blocks. A block takes one group of packs from each row of one slab.
struct Tiling {
  Tiling(const TensorType& type, int pack_size) : rows(type.rows()), packs(type.channels() / pack_size) {
    constexpr int kMostLanes = 32;
    constexpr int kLeastTurns = 4;
    groups = divide_up(packs, kMostLanes);
    lanes = divide_up(packs, groups);
    const int64_t most_slabs = std::max<int64_t>(kSweepBlocks / groups, 1);
    slab_rows = round_up(divide_up(rows, most_slabs), kLeastTurns * (kThreads / lanes));
    slabs = divide_up(rows, slab_rows);
  }

  int64_t rows;
  int packs;  // The number of packs in a row.
  int groups;
  int lanes;  // The number of packs in a group.
  int64_t slab_rows;
  int slabs;
};

template <class P, class Body>
struct Sweep {
  static constexpr int kSums = Body::kSums;
  static constexpr int kPhases = kSums > 0 ? 2 : 1;
  static constexpr int kTurns = Body::kInputs <= 2 ? 4 : 2;  // The number of rows whose loads are in flight at once.
  struct Shared {
    float sums[kSums > 0 ? kSums* P::kSize : 1][kThreads + 4];  // The 4 avoids bank conflicts in the second phase.
  };

  DEVICE void operator()(int phase, Thread thread, Shared& shared) const {
    const int first_pack = static_cast<int>(thread.block) % tiling.groups * tiling.lanes;
    const int slab = static_cast<int>(thread.block) / tiling.groups;
    if (phase == 0) {
      const int pack = first_pack + thread.index % tiling.lanes;
      // A sweep that computes sums runs backwards. It starts with the data that the previous kernel left in the cache,
      // and ends with the data that the next sweep needs first.
      const int64_t begin = (kSums > 0 ? tiling.slabs - 1 - slab : slab) * tiling.slab_rows;
      if (pack < tiling.packs && thread.index / tiling.lanes < row_stride()) walk(thread.index, pack, begin, shared);
    } else {
      const int lane = thread.index / P::kSize;
      if (lane < tiling.lanes && first_pack + lane < tiling.packs)
        write_sums(lane, thread.index % P::kSize, slab, first_pack * P::kSize + thread.index, shared);
    }
  }

  DEVICE int row_stride() const { return kThreads / tiling.lanes; }

  DEVICE void walk(int thread, int pack, int64_t begin, Shared& shared) const {
    decltype(body.channel(0)) channels[P::kSize];
    UNROLL for (int k = 0; k < P::kSize; ++k) channels[k] = body.channel(pack * P::kSize + k);
    float sums[P::kSize][kSums + 1] = {};

    const int64_t end = std::min(begin + tiling.slab_rows, tiling.rows) * tiling.packs;
    const int64_t stride = int64_t{row_stride()} * tiling.packs;
    for (int64_t first = (begin + thread / tiling.lanes) * tiling.packs + pack; first < end; first += kTurns * stride) {
      P loaded[kTurns][Body::kInputs] = {};  // Loads precede stores, as the output may alias an input.
      UNROLL for (int turn = 0; turn < kTurns; ++turn) {
        UNROLL for (int i = 0; i < Body::kInputs; ++i) {
          if (first + turn * stride < end) loaded[turn][i] = static_cast<const P*>(inputs[i])[first + turn * stride];
        }
      }
      UNROLL for (int turn = 0; turn < kTurns; ++turn) {
        if (first + turn * stride >= end) break;
        P result;
        UNROLL for (int k = 0; k < P::kSize; ++k) {
          float in[Body::kInputs];
          UNROLL for (int i = 0; i < Body::kInputs; ++i) in[i] = loaded[turn][i][k];
          result.set(k, body(channels[k], in, sums[k]));
        }
        if (Body::kWrites) static_cast<P*>(output)[first + turn * stride] = result;
      }
    }
    UNROLL for (int i = 0; i < kSums * P::kSize; ++i) shared.sums[i][thread] = sums[i % P::kSize][i / P::kSize];
  }

  DEVICE void write_sums(int lane, int k, int64_t slab, int channel, const Shared& shared) const {
    UNROLL for (int s = 0; s < kSums; ++s) {
      float sum = 0;
      for (int row = 0; row < row_stride(); ++row) sum += shared.sums[s * P::kSize + k][row * tiling.lanes + lane];
      partials[(slab * kSums + s) * tiling.packs * P::kSize + channel] = sum;
    }
  }

  Tiling tiling;
  std::array<const void*, Body::kInputs> inputs;
  void* output;
  float* partials;
  Body body;
};

template <class Body>
using SweepInputs = std::array<const void*, Body::kInputs>;

// Returns the number of partial sums that it leaves in `scratch`, for add_up.
template <class Body>
int64_t sweep(Stream& stream, const TensorType& type, const Body& body, const SweepInputs<Body>& inputs, void* output,
              void* scratch = nullptr) {
  int64_t parts = 0;
  with_pack(type, [&]<class P>(P) {
    const Tiling tiling(type, P::kSize);
    launch(stream, int64_t{tiling.groups} * tiling.slabs,
           Sweep<P, Body>{tiling, inputs, output, static_cast<float*>(scratch), body});
    parts = tiling.slabs;
  });
  return parts;
}

inline int64_t sweep_scratch_bytes(const TensorType& type, int sums) {
  int64_t slabs = 0;
  with_pack(type, [&]<class P>(P) { slabs = Tiling(type, P::kSize).slabs; });
  return slabs * sums * type.channels() * sizeof(float);
}

}  // namespace cnnbench::cuda
