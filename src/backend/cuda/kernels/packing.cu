#include "backend/cuda/kernels/elements.h"

namespace cnnbench::cuda {
namespace {

// The source of a packed channel: either a channel of one pixel in the square, or zero padding.
struct Unpacked {
  DEVICE Unpacked(const Packing& packing, int packed_channel) {
    const int inputs = packing.shape.inputs / packing.shape.groups, square = packing.square;
    channel = packed_channel % inputs;
    down = packed_channel / inputs / square;
    right = packed_channel / inputs % square;
    is_zero = down >= square;
  }

  int channel;
  int down;
  int right;
  bool is_zero;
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
    const Unpacked source(packing, static_cast<int>(packed_row) % channels);
    const int64_t h = tap / width * packing.square + source.down, w = tap % width * packing.square + source.right;
    if (source.is_zero || h >= window.rows.size || w >= window.columns.size) return kZeros;
    return (h * window.columns.size + w) * packing.shape.inputs + source.channel;
  }

  Packing packing;
  bool is_only_turned;
  bool packs;
  float* filter;
  Elements packed;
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
template <class T>
struct PackPixels {
  using P = Pack<T, 4>;

  DEVICE void operator()(int64_t i) const {
    const Slide &rows = packing.shape.window.rows, &columns = packing.shape.window.columns;
    const uint32_t packs = packing.channels / P::kSize;
    const uint32_t pixel = i / packs;
    const bool squares = packing.square > 1;
    const int64_t top = pixel / width % height * packing.square - (squares ? rows.before : 0);
    const int64_t left = pixel % width * packing.square - (squares ? columns.before : 0);
    const int64_t picture = pixel / width / height;
    P result;
    UNROLL for (int k = 0; k < P::kSize; ++k) {
      const Unpacked source(packing, (i - int64_t{pixel} * packs) * P::kSize + k);
      const int64_t h = top + source.down, w = left + source.right;
      const bool is_zero = source.is_zero || h < 0 || h >= rows.input || w < 0 || w >= columns.input;
      result.values[k] =
          is_zero ? static_cast<T>(0.0F)
                  : x[((picture * rows.input + h) * columns.input + w) * packing.shape.inputs + source.channel];
    }
    packed[i] = result;
  }

  Packing packing;
  uint32_t height;
  uint32_t width;
  const T* x;
  P* packed;
};

}  // namespace

void pack_filter(const Packing& packing, const void* filter, void* packed, Stream& stream) {
  transpose_filter(packing, true, filter, packed, stream);
}

void unpack_filter(const Packing& packing, const void* packed, void* filter, Stream& stream) {
  transpose_filter(packing, false, filter, packed, stream);
}

void pack_input(const Packing& packing, const void* x, void* packed, Stream& stream) {
  const Window& window = packing.shape.window;
  const uint32_t height = packing.packed_input(window.rows), width = packing.packed_input(window.columns);
  with_type(packing.dtype, [&]<class T>(T) {
    using Body = PackPixels<T>;
    for_each(stream, window.batch * height * width * packing.channels / Body::P::kSize,
             Body{packing, height, width, static_cast<const T*>(x), static_cast<typename Body::P*>(packed)});
  });
}

}  // namespace cnnbench::cuda
