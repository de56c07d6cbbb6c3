#include "backend/cuda/kernels/divisor.h"
#include "backend/cuda/kernels/elements.h"

namespace cnnbench::cuda {
namespace {

// Finds the source of a packed channel: either a channel of one pixel in the square, or zero padding.
struct Unpacker {
  explicit Unpacker(const Packing& packing)
      : inputs(packing.shape.inputs / packing.shape.groups), square(packing.square) {}

  struct Source {
    int channel;
    int down;
    int right;
    bool is_zero;
  };
  DEVICE Source source_of(int packed_channel) const {
    const auto [cell, channel] = inputs.split(packed_channel);
    const auto [down, right] = square.split(cell);
    return {channel, down, right, down >= square.value};
  }

  Divisor inputs;
  Divisor square;
};

// Each block transposes one tile of the filter through shared memory, so that its reads and writes are coalesced.
struct TransposeFilter {
  static constexpr int kPhases = 2;
  static constexpr int kTile = 32;
  static constexpr int64_t kZeros = -1;
  struct Shared {
    float tile[kTile][kTile + 1];  // The layout is [packed row][output]. The 1 avoids bank conflicts.
  };

  DEVICE void operator()(int phase, Thread thread, Shared& shared) const {
    const int64_t outputs = packing.shape.outputs, fan_in = packing.packed_fan_in();
    const uint32_t tiles_across = divide_up(outputs, kTile);
    const int64_t first_row = int64_t{static_cast<uint32_t>(thread.block) / tiles_across} * kTile;
    const int64_t first_output = static_cast<uint32_t>(thread.block) % tiles_across * kTile;
    const int along = thread.index % kTile;
    const bool is_plain_side = (phase == 0) == packs;
    UNROLL for (int turn = 0; turn < kTile * kTile / kThreads; ++turn) {
      const int across = thread.index / kTile + turn * (kThreads / kTile);
      const int row = is_plain_side ? across : along, output = is_plain_side ? along : across;
      if (first_row + row >= fan_in || first_output + output >= outputs) continue;
      float& cell = shared.tile[row][output];
      if (is_plain_side) {
        const int64_t plain = plain_row(first_row + row);
        const int64_t i = plain * outputs + first_output + output;
        if (packs) cell = plain == kZeros ? 0 : filter[i];
        if (!packs && plain != kZeros) filter[i] = cell;
      } else {
        const int64_t i = (first_output + output) * fan_in + first_row + row;
        packs ? packed.set(i, cell) : void(cell = packed[i]);
      }
    }
  }

  DEVICE int64_t plain_row(int64_t packed_row) const {
    if (is_only_turned) return packed_row;
    const Window& window = packing.shape.window;
    const int channels = packing.channels, width = packing.packed_size(window.columns);
    const int tap = static_cast<int>(packed_row) / channels;
    const Unpacker::Source source = unpacker.source_of(static_cast<int>(packed_row) % channels);
    const int64_t h = tap / width * packing.square + source.down, w = tap % width * packing.square + source.right;
    if (source.is_zero || h >= window.rows.size || w >= window.columns.size) return kZeros;
    return (h * window.columns.size + w) * packing.shape.inputs + source.channel;
  }

  Packing packing;
  bool is_only_turned;
  bool packs;
  float* filter;
  Elements packed;
  Unpacker unpacker{packing};
};

void transpose_filter(const Packing& packing, bool packs, const void* filter, const void* packed, Stream& stream) {
  constexpr int kTile = TransposeFilter::kTile;
  launch(stream, divide_up(packing.packed_fan_in(), kTile) * divide_up(packing.shape.outputs, kTile),
         TransposeFilter{packing,
                         packing.channels * packing.shape.groups == packing.shape.inputs,
                         packs,
                         static_cast<float*>(const_cast<void*>(filter)),
                         {packing.dtype, const_cast<void*>(packed)}});
}

// A thread writes four channels of one packed pixel.
template <class From, class To>
struct PackPixels {
  using P = Pack<To, 4>;

  DEVICE void operator()(int i) const {
    const Slide &rows = packing.shape.window.rows, &columns = packing.shape.window.columns;
    const auto [pixel, pack] = packs.split(i);
    const auto [line, column] = width.split(pixel);
    const auto [picture, row] = height.split(line);
    const int square = packing.square;
    const int top = row * square - (square > 1 ? rows.before : 0),
              left = column * square - (square > 1 ? columns.before : 0);
    P result;
    UNROLL for (int k = 0; k < P::kSize; ++k) {
      const auto [c, down, right, is_zero] = unpacker.source_of(pack * P::kSize + k);
      const int h = top + down, w = left + right;
      const bool is_real = !is_zero && h >= 0 && h < rows.input && w >= 0 && w < columns.input;
      const int64_t place = ((picture * rows.input + h) * columns.input + w) * packing.shape.inputs + c;
      result.set(k, is_real ? (static_cast<float>(x[place]) - format.mean[c]) / format.deviation[c] : 0);
    }
    packed[i] = result;
  }

  Packing packing;
  PixelFormat format;
  const From* x;
  P* packed;
  Unpacker unpacker{packing};
  Divisor packs{packing.channels / P::kSize};
  Divisor height{packing.packed_input(packing.shape.window.rows)};
  Divisor width{packing.packed_input(packing.shape.window.columns)};
};

}  // namespace

void pack_filter(const Packing& packing, const void* filter, void* packed, Stream& stream) {
  transpose_filter(packing, true, filter, packed, stream);
}

void unpack_filter(const Packing& packing, const void* packed, void* filter, Stream& stream) {
  transpose_filter(packing, false, filter, packed, stream);
}

void pack_input(const Packing& packing, const PixelFormat& format, const void* x, void* packed, Stream& stream) {
  with_type(packing.dtype, [&]<class To>(To) {
    const auto pack = [&]<class From>(From) {
      using Body = PackPixels<From, To>;
      const Body body{packing, format, static_cast<const From*>(x), static_cast<typename Body::P*>(packed)};
      for_each(stream, packing.shape.window.batch * body.height.value * body.width.value * body.packs.value, body);
    };
    format.dtype == DType::kU8 ? pack(uint8_t{}) : format.dtype == DType::kF32 ? pack(float{}) : pack(To{});
  });
}

}  // namespace cnnbench::cuda
