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
//
// A sweep may keep the pictures apart. Each picture then has its own slabs, per-channel values and sums.

#include <algorithm>
#include <array>
#include <numeric>

#include "backend/cuda/kernels/elements.h"

// A Body supplies the arithmetic, with these members:
//
//   kInputs, kSums, kWrites         The number of inputs and of per-channel sums, and whether there is an output.
//   channel(c)                      Loads the values that the Body needs for channel c.
//   operator()(channel, in, sums)   Computes one output element from the input elements, and adds to the sums.
//
// A Body may also ask for its place, with channel(c, picture) or operator()(channel, in, sums, row).
namespace cnnbench::cuda {

// This many blocks fill any GPU, and adding up their partial sums still takes almost no time.
inline constexpr int64_t kSweepBlocks = 792;

// The tensors that a sweep covers.
struct Swept {
  Swept(const TensorType& tensor, int64_t picture_count = 1)
      : dtype(tensor.dtype), pictures(picture_count), rows(tensor.rows() / pictures), channels(tensor.channels()) {}

  template <class Function>
  void with_own_pack(Function function) const {
    with_pack({dtype, {std::gcd(channels, last_channels)}}, function);
  }

  DType dtype;
  int64_t pictures;  // No slab crosses from one picture to the next.
  int64_t rows;      // The number of rows in a picture.
  int64_t channels;
  int64_t last_channels = channels;  // The last input may have more channels, which the sweep skips.
};

// The partition of a tensor among blocks. A block takes one group of packs from each row of one slab.
struct Tiling {
  Tiling(const Swept& swept, int pack_size)
      : pictures(swept.pictures),
        rows(swept.rows),
        packs(swept.channels / pack_size),
        last_packs(swept.last_channels / pack_size) {
    constexpr int kMostLanes = 32;
    constexpr int kLeastTurns = 4;
    groups = divide_up(packs, kMostLanes);
    lanes = divide_up(packs, groups);
    const int64_t most_slabs = std::max<int64_t>(kSweepBlocks / groups / pictures, 1);
    slab_rows = round_up(divide_up(rows, most_slabs), kLeastTurns * (kThreads / lanes));
    slabs = divide_up(rows, slab_rows);
  }

  constexpr int parts() const { return pictures * slabs; }

  int pictures;
  int64_t rows;
  int packs;  // The number of packs in a row.
  int last_packs;
  int groups;
  int lanes;  // The number of packs in a group.
  int64_t slab_rows;
  int slabs;  // The number of slabs in a picture.
};

template <class Body>
using SweepInputs = std::array<const void*, std::max(Body::kInputs, 1)>;

template <class Body>
DEVICE auto channel_of(const Body& body, int c, [[maybe_unused]] int picture) {
  if constexpr (requires { body.channel(c, picture); }) {
    return body.channel(c, picture);
  } else {
    return body.channel(c);
  }
}

template <class P, class Body>
struct Sweep {
  static constexpr int kSums = Body::kSums;
  static constexpr int kRoom = std::tuple_size_v<SweepInputs<Body>>;  // An array cannot be empty.
  static constexpr int kPhases = kSums > 0 ? 2 : 1;
  static constexpr int kTurns = Body::kInputs <= 2 ? 4 : 2;  // The number of rows whose loads are in flight at once.
  struct Shared {
    float sums[kSums > 0 ? kSums* P::kSize : 1][kThreads + 4];  // The 4 avoids bank conflicts in the second phase.
  };

  DEVICE void operator()(int phase, Thread thread, Shared& shared) const {
    const int first_pack = static_cast<int>(thread.block) % tiling.groups * tiling.lanes;
    // A sweep that computes sums runs backwards. It starts with the data that the previous kernel left in the cache,
    // and ends with the data that the next sweep needs first.
    const int turn = static_cast<int>(thread.block) / tiling.groups;
    const int part = kSums > 0 ? tiling.parts() - 1 - turn : turn;
    const int picture = part / tiling.slabs, slab = part % tiling.slabs;
    if (phase == 0) {
      const int pack = first_pack + thread.index % tiling.lanes;
      if (pack < tiling.packs && thread.index / tiling.lanes < row_stride())
        walk(thread.index, pack, picture, slab, shared);
    } else {
      const int lane = thread.index / P::kSize, channel = first_pack * P::kSize + thread.index;
      if (lane < tiling.lanes && first_pack + lane < tiling.packs)
        write_sums(lane, thread.index % P::kSize, slab * tiling.pictures + picture, channel, shared);
    }
  }

  DEVICE int row_stride() const { return kThreads / tiling.lanes; }

  DEVICE void walk(int thread, int pack, int picture, int slab, Shared& shared) const {
    decltype(channel_of(body, 0, 0)) channels[P::kSize];
    UNROLL for (int k = 0; k < P::kSize; ++k) channels[k] = channel_of(body, pack * P::kSize + k, picture);
    float sums[P::kSize][kSums + 1] = {};

    const int64_t top = picture * tiling.rows + slab * tiling.slab_rows;
    const int count = std::min(tiling.slab_rows, tiling.rows - slab * tiling.slab_rows), stride = row_stride();
    for (int first = thread / tiling.lanes; first < count; first += kTurns * stride) {
      P loaded[kTurns][kRoom] = {};  // Loads precede stores, as the output may alias an input.
      UNROLL for (int turn = 0; turn < kTurns; ++turn) {
        const int row = first + turn * stride;
        UNROLL for (int i = 0; i < Body::kInputs; ++i) {
          const int packs = i == Body::kInputs - 1 ? tiling.last_packs : tiling.packs;
          if (row < count)
            loaded[turn][i] = (static_cast<const P*>(inputs[i]) + top * packs + pack)[int64_t{row} * packs];
        }
      }
      UNROLL for (int turn = 0; turn < kTurns; ++turn) {
        const int row = first + turn * stride;
        if (row >= count) break;
        P result;
        UNROLL for (int k = 0; k < P::kSize; ++k) {
          float in[kRoom];
          UNROLL for (int i = 0; i < kRoom; ++i) in[i] = loaded[turn][i][k];
          if constexpr (requires { body(channels[k], in, sums[k]); }) {
            result.set(k, body(channels[k], in, sums[k]));
          } else {
            result.set(k, body(channels[k], in, sums[k], top + row));
          }
        }
        if (Body::kWrites) (static_cast<P*>(output) + top * tiling.packs + pack)[int64_t{row} * tiling.packs] = result;
      }
    }
    UNROLL for (int i = 0; i < kSums * P::kSize; ++i) shared.sums[i][thread] = sums[i % P::kSize][i / P::kSize];
  }

  DEVICE void write_sums(int lane, int k, int64_t part, int channel, const Shared& shared) const {
    UNROLL for (int s = 0; s < kSums; ++s) {
      float sum = 0;
      for (int row = 0; row < row_stride(); ++row) sum += shared.sums[s * P::kSize + k][row * tiling.lanes + lane];
      partials[(part * kSums + s) * tiling.packs * P::kSize + channel] = sum;
    }
  }

  Tiling tiling;
  SweepInputs<Body> inputs;
  void* output;
  float* partials;
  Body body;
};

// Returns the number of partial sums that it leaves in `scratch`, for add_up. Their layout is
// [slab][picture][sum][channel].
template <class Body>
int64_t sweep(Stream& stream, const Swept& swept, const Body& body, const SweepInputs<Body>& inputs, void* output,
              void* scratch = nullptr) {
  int64_t parts = 0;
  swept.with_own_pack([&]<class P>(P) {
    const Tiling tiling(swept, P::kSize);
    parts = tiling.parts();
    launch(stream, tiling.groups * parts, Sweep<P, Body>{tiling, inputs, output, static_cast<float*>(scratch), body});
  });
  return parts;
}

inline int64_t sweep_scratch_bytes(const Swept& swept, int sums) {
  int64_t parts = 0;
  swept.with_own_pack([&]<class P>(P) { parts = Tiling(swept, P::kSize).parts(); });
  return parts * sums * swept.channels * sizeof(float);
}

}  // namespace cnnbench::cuda
