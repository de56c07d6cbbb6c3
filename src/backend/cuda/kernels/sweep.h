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

#include "backend/cuda/kernels/divisor.h"
#include "backend/cuda/kernels/elements.h"

// A Body supplies the arithmetic, with these members:
//
//   kInputs, kSums, kWrites         The number of inputs and of per-channel sums, and whether there is an output.
//   channel(c)                      Loads the values that the Body needs for channel c.
//   operator()(channel, in, sums)   Computes one output element from the input elements, and adds to the sums.
//
// A Body may also ask for its place, with channel(c, picture) or operator()(channel, in, sums, row). These members are
// optional:
//
//   second_output                   Its operator() returns Results, and the second of them goes here.
//   kNeedsWidePacks                 It is compiled only for packs of 16 bytes.
//   kReadsMask, kWritesMask, mask   A ReLU's mask, with a byte for each pack. An element's bit comes after its inputs.
//   kTakesPacks, take<P>(channels, row, pack)
//                                   In place of operator(), it does its own loads and stores for a whole pack.
namespace cnnbench::cuda {

// This many blocks fill any GPU, and adding up their partial sums still takes almost no time.
inline constexpr int64_t kSweepBlocks = 792;

inline constexpr int kMostLanes = 32;

struct Results {
  DEVICE Results(float first_result, float second_result = 0) : first(first_result), second(second_result) {}

  float first;
  float second;
};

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

// The return types are written out, as nvcc's pass for the host sees no bodies of device functions.
template <class Body>
DEVICE auto channel_of(const Body& body, int c, int picture) -> decltype(body.channel(c, picture)) {
  return body.channel(c, picture);
}
template <class Body>
DEVICE auto channel_of(const Body& body, int c, int /*picture*/) -> decltype(body.channel(c)) {
  return body.channel(c);
}

template <class Body>
concept NeedsWidePacks = Body::kNeedsWidePacks;
template <class Body>
concept ReadsMask = Body::kReadsMask;

template <class P, class Body>
struct Sweep {
  static constexpr int kSums = Body::kSums;
  static constexpr int kRoom = std::tuple_size_v<SweepInputs<Body>>;  // An array cannot be empty.
  static constexpr int kPhases = kSums > 0 ? 3 : 2;
  static constexpr int kTurns = Body::kInputs <= 2 ? 4 : 2;  // The number of rows whose loads are in flight at once.
  using Channel = decltype(channel_of(std::declval<Body>(), 0, 0));
  struct Shared {
    Channel channels[P::kSize][kMostLanes + 1];
    float sums[kSums > 0 ? kSums* P::kSize : 1][kThreads + 4];  // The 4 avoids bank conflicts in the last phase.
  };

  // In the first and last phases a thread has one channel, so that a block works out each channel's values only once.
  DEVICE void operator()(int phase, Thread thread, Shared& shared) const {
    const auto [turn, group] = by_groups.split(thread.block);
    // A sweep that computes sums runs backwards. It starts with the data that the previous kernel left in the cache,
    // and ends with the data that the next sweep needs first.
    const auto [picture, slab] = by_slabs.split(kSums > 0 ? tiling.parts() - 1 - turn : turn);
    const int first_pack = group * tiling.lanes;
    if (phase == 1) {
      const auto [row, lane] = by_lanes.split(thread.index);
      if (first_pack + lane < tiling.packs && row < row_stride) {
        const int64_t top = picture * tiling.rows + slab * tiling.slab_rows;
        const int count = std::min(tiling.slab_rows, tiling.rows - slab * tiling.slab_rows);
        walk(lane, first_pack + lane, top, row, count, shared);
      }
      return;
    }
    const int lane = thread.index / P::kSize, k = thread.index % P::kSize, c = first_pack * P::kSize + thread.index;
    if (lane >= tiling.lanes || first_pack + lane >= tiling.packs) return;
    if (phase == 0) shared.channels[k][lane] = channel_of(body, c, picture);
    if (phase == 2) write_sums(lane, k, slab * tiling.pictures + picture, c, shared);
  }

  // Takes rows from `first_row` up to `count`, counted from `top`.
  DEVICE void walk(int lane, int pack, int64_t top, int first_row, int count, Shared& shared) const {
    Channel channels[P::kSize];
    UNROLL for (int k = 0; k < P::kSize; ++k) channels[k] = shared.channels[k][lane];
    float sums[P::kSize][kSums + 1] = {};
    if constexpr (requires { Body::kTakesPacks; }) {
      for (int row = first_row; row < count; row += row_stride) body.template take<P>(channels, top + row, pack);
    } else {
      for (int row = first_row; row < count; row += kTurns * row_stride)
        take_turns(channels, pack, top, row, count, sums);
    }
    UNROLL for (int i = 0; i < kSums * P::kSize; ++i) shared.sums[i][first_row * tiling.lanes + lane] =
        sums[i % P::kSize][i / P::kSize];
  }

  DEVICE void take_turns(const Channel* channels, int pack, int64_t top, int first_row, int count,
                         float (*sums)[kSums + 1]) const {
    const auto place = [&](auto* tensor, int row, int packs) {
      return tensor + top * packs + pack + int64_t{row} * packs;
    };
    P loaded[kTurns][kRoom] = {};  // Loads precede stores, as the output may alias an input.
    int masks[kTurns] = {};
    UNROLL for (int turn = 0; turn < kTurns; ++turn) {
      const int row = first_row + turn * row_stride;
      UNROLL for (int i = 0; i < Body::kInputs; ++i) {
        const int packs = i == Body::kInputs - 1 ? tiling.last_packs : tiling.packs;
        if (row < count) loaded[turn][i] = *place(static_cast<const P*>(inputs[i]), row, packs);
      }
      if constexpr (ReadsMask<Body>) masks[turn] = row < count ? *place(body.mask, row, tiling.packs) : 0;
    }
    UNROLL for (int turn = 0; turn < kTurns; ++turn) {
      const int row = first_row + turn * row_stride;
      if (row >= count) break;
      P first, second;
      int mask = 0;
      UNROLL for (int k = 0; k < P::kSize; ++k) {
        float in[kRoom + 1];
        UNROLL for (int i = 0; i < kRoom; ++i) in[i] = loaded[turn][i][k];
        in[kRoom] = (masks[turn] >> k & 1) == 0 ? 0 : 1;
        const Results results = compute(channels[k], in, sums[k], top + row);
        first.set(k, results.first);
        second.set(k, results.second);
        mask |= first[k] <= 0 ? 0 : 1 << k;
      }
      if (Body::kWrites) *place(static_cast<P*>(output), row, tiling.packs) = first;
      if constexpr (requires { body.second_output; })
        *place(static_cast<P*>(body.second_output), row, tiling.packs) = second;
      if constexpr (requires { Body::kWritesMask; }) {
        if (body.mask != nullptr) *place(body.mask, row, tiling.packs) = mask;
      }
    }
  }

  DEVICE Results compute(const Channel& channel, const float* in, float* sums, [[maybe_unused]] int64_t row) const {
    if constexpr (requires { body(channel, in, sums); }) {
      return body(channel, in, sums);
    } else {
      return body(channel, in, sums, row);
    }
  }

  DEVICE void write_sums(int lane, int k, int64_t part, int channel, const Shared& shared) const {
    UNROLL for (int s = 0; s < kSums; ++s) {
      float sum = 0;
      for (int row = 0; row < row_stride; ++row) sum += shared.sums[s * P::kSize + k][row * tiling.lanes + lane];
      partials[(part * kSums + s) * tiling.packs * P::kSize + channel] = sum;
    }
  }

  Tiling tiling;
  SweepInputs<Body> inputs;
  void* output;
  float* partials;
  Body body;
  Divisor by_groups{tiling.groups};
  Divisor by_slabs{tiling.slabs};
  Divisor by_lanes{tiling.lanes};
  int row_stride = kThreads / tiling.lanes;
};

// Returns the number of partial sums that it leaves in `scratch`, for add_up. Their layout is
// [slab][picture][sum][channel].
template <class Body>
int64_t sweep(Stream& stream, const Swept& swept, const Body& body, const SweepInputs<Body>& inputs, void* output,
              void* scratch = nullptr) {
  int64_t parts = 0;
  swept.with_own_pack([&]<class P>(P) {
    if constexpr (P::kSize == 1 && NeedsWidePacks<Body>) {
      throw std::logic_error("this sweep needs rows of whole packs");
    } else {
      const Tiling tiling(swept, P::kSize);
      parts = tiling.parts();
      launch(stream, tiling.groups * parts, Sweep<P, Body>{tiling, inputs, output, static_cast<float*>(scratch), body});
    }
  });
  return parts;
}

inline int64_t sweep_scratch_bytes(const Swept& swept, int sums) {
  int64_t parts = 0;
  swept.with_own_pack([&]<class P>(P) { parts = Tiling(swept, P::kSize).parts(); });
  return parts * sums * swept.channels * sizeof(float);
}

}  // namespace cnnbench::cuda
