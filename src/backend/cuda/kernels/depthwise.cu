#include "backend/cuda/kernels/batch_norm.h"

// Depthwise convolutions that also do the work of the batch norms beside them, as cuDNN has no such engines.
//
// A thread keeps one channel, with its filter and sums in registers. It walks down a strip of a few columns, and holds
// the last rows that it has read. So each element is loaded and normalised about once. The 32 lanes of a warp take
// neighbouring channels, and the warps of a block take different strips.
namespace cnnbench::cuda {
namespace {

constexpr int kStripsInBlock = kThreads / kWarpSize;

template <Activation kActivation>
struct FixedCurve {
  DEVICE float operator()(float x) const { return Curved{kActivation}(x); }
  DEVICE float gradient(float dy, float x) const { return Curved{kActivation}.gradient(dy, x); }
};

// The batch norm before the convolution. It picks its function once for each row, so the kernels are compiled only
// once.
struct NormOnLoad {
  static bool takes(Activation activation) {
    return is_clamp(activation) || activation == Activation::kSilu || activation == Activation::kHardSwish;
  }

  DEVICE Affine affine(int c) const { return norm.gamma == nullptr ? Affine{0, 1, 0} : Affine::of(norm, c); }
  template <class Use>
  DEVICE void with_activation(Use use) const {
    if (activation == Activation::kSilu) return use(FixedCurve<Activation::kSilu>());
    if (activation == Activation::kHardSwish) return use(FixedCurve<Activation::kHardSwish>());
    use(clamp);
  }

  Norm norm{};
  Activation activation = Activation::kNone;
  Clamp clamp = is_clamp(activation) ? clamp_of(activation) : Clamp();
};

// One channel of one picture.
template <class T>
struct Plane {
  DEVICE bool has(int h, int w) const { return h >= 0 && h < height && w >= 0 && w < width; }
  DEVICE T& at(int h, int w) const { return start[(h * width + w) * channels]; }
  DEVICE Plane of(int picture, int c) const {
    return {start + int64_t{picture} * height * width * channels + c, height, width, channels};
  }
  template <int kCount>
  DEVICE void read_row(int h, int first, float (&row)[kCount]) const {
    UNROLL for (int j = 0; j < kCount; ++j) row[j] = has(h, first + j) ? static_cast<float>(at(h, first + j)) : 0;
  }

  T* start;
  int height, width, channels;
};

template <class T>
Plane<T> plane_of(const Shape& shape, void* data) {
  return {static_cast<T*>(data), static_cast<int>(shape[1]), static_cast<int>(shape[2]), static_cast<int>(shape[3])};
}

template <int kRows, int kColumns>
struct LastRows {
  DEVICE void push(const float (&row)[kColumns]) {
    UNROLL for (int i = 0; i < kRows; ++i) {
      UNROLL for (int j = 0; j < kColumns; ++j) cells[i][j] = i + 1 < kRows ? cells[(i + 1) % kRows][j] : row[j];
    }
  }

  float cells[kRows][kColumns] = {};
};

// The strips are as wide as 128 registers allow.

// Gives y, and its sums and sums of squares. A strip is kWidth columns of y.
template <class T, int kSize, int kStride>
struct ForwardStrip {
  static constexpr int kTaps = kSize * kSize, kSums = 2;
  static constexpr int kWidth = kStride == 1 ? (kSize == 3 ? 7 : 5) : (kSize == 3 ? 4 : 2);
  static constexpr int kRead = (kWidth - 1) * kStride + kSize;

  static int64_t strips_across(const Slide& columns) { return divide_up(columns.output, kWidth); }

  DEVICE void walk(int picture, int strip, int c, const Affine& affine, const float* filter, float* sums) const {
    const Plane<T> in = x.of(picture, c), out = y.of(picture, c);
    const int first = strip * kWidth, left = first * kStride - before_columns;
    LastRows<kSize, kRead> window;
    float next[kStride][kRead];  // These loads are under way while the thread computes.
    // The first rows only fill the window.
    int row = -((kSize - 1) / kStride), h = row * kStride - before_rows + kSize - kStride;
    UNROLL for (int r = 0; r < kStride; ++r) in.read_row(h + r, left, next[r]);
    for (; row < out.height; ++row, h += kStride) {
      UNROLL for (int r = 0; r < kStride; ++r) {
        input.with_activation([&](auto function) {
          UNROLL for (int j = 0; j < kRead; ++j) next[r][j] =
              in.has(h + r, left + j) ? Pack<T, 1>::rounded(function(affine(next[r][j]))) : 0;
        });
        window.push(next[r]);
        in.read_row(h + kStride + r, left, next[r]);
      }
      UNROLL for (int j = 0; j < kWidth; ++j) {
        float sum = 0;
        UNROLL for (int t = 0; t < kTaps; ++t) sum += filter[t] * window.cells[t / kSize][j * kStride + t % kSize];
        if (!out.has(row, first + j)) continue;
        const float stored = Pack<T, 1>::rounded(sum);
        out.at(row, first + j) = static_cast<T>(stored);
        sums[0] += stored;
        sums[1] += stored * stored;
      }
    }
  }

  NormOnLoad input;
  int before_rows, before_columns;
  Plane<T> x, y;
};

// Gives dz and its two sums for the batch norm, the filter's gradient, or both. It counts the rows and columns of x
// from the start of the padding, in cells of kStride. Cell i then meets the rows or columns of dy from i - kReach + 1
// to i.
template <class T, int kSize, int kStride>
struct BackwardStrip {
  static constexpr int kTaps = kSize * kSize, kSums = 2 + kTaps, kReach = (kSize - 1) / kStride + 1;
  static constexpr int kCells = kSize == 5 ? 2 : kStride == 1 ? 7 : 4;
  static constexpr int kWidth = kCells * kStride, kRead = kCells + kReach - 1;

  static int64_t strips_across(const Slide& columns) {
    return divide_up(columns.before % kStride + columns.input, kWidth);
  }

  DEVICE void walk(int picture, int strip, int c, const Affine& affine, const float* filter, float* sums) const {
    const Plane<T> in = x.of(picture, c), gradient = dy.of(picture, c);
    const int first_cell = before_columns / kStride + strip * kCells, left = first_cell * kStride - before_columns;
    LastRows<kReach, kRead> window;
    float next[kRead];
    int cell = before_rows / kStride - kReach + 1;
    gradient.read_row(cell, first_cell - kReach + 1, next);
    for (; cell * kStride - before_rows < in.height; ++cell) {
      window.push(next);
      gradient.read_row(cell + 1, first_cell - kReach + 1, next);
      UNROLL for (int r = 0; r < kStride; ++r) {
        const int h = cell * kStride + r - before_rows;
        // Calls use(tap, dy) for each output that read column j of this row.
        const auto for_each_tap = [&](int j, auto use) {
          UNROLL for (int t = 0; t < kTaps; ++t) {
            if (t / kSize % kStride == r && t % kSize % kStride == j % kStride)
              use(t, window.cells[kReach - 1 - t / kSize / kStride][j / kStride + kReach - 1 - t % kSize / kStride]);
          }
        };
        float own[kWidth], dnormal[kWidth] = {};
        in.read_row(h, left, own);
        UNROLL for (int j = 0; j < kWidth; ++j) {
          if (dz != nullptr) for_each_tap(j, [&](int t, float d) { dnormal[j] += filter[t] * d; });
        }
        input.with_activation([&](auto function) {
          UNROLL for (int j = 0; j < kWidth; ++j) {
            const bool is_real = in.has(h, left + j);
            const float before = affine(own[j]);
            dnormal[j] = is_real ? function.gradient(dnormal[j], before) : 0;
            sums[0] += dnormal[j];
            sums[1] += dnormal[j] * (own[j] - affine.mean);
            own[j] = is_real ? Pack<T, 1>::rounded(function(before)) : 0;
          }
        });
        UNROLL for (int j = 0; j < kWidth; ++j) {
          if (dz != nullptr && in.has(h, left + j)) dz[&in.at(h, left + j) - x.start] = static_cast<T>(dnormal[j]);
          if (gives_dfilter) for_each_tap(j, [&](int t, float d) { sums[2 + t] += own[j] * d; });
        }
      }
    }
  }

  NormOnLoad input;
  int before_rows, before_columns;
  Plane<T> x, dy;
  T* dz;  // It may be null.
  bool gives_dfilter;
};

// The blocks for each group of channels. Each leaves one part of the sums.
int64_t parts_for(const ConvolutionShape& shape, int64_t strips_across) {
  const int64_t most = std::max<int64_t>(kSweepBlocks / divide_up(shape.inputs, kWarpSize), 1);
  const int64_t blocks = divide_up(shape.window.batch * strips_across, kStripsInBlock);
  return divide_up(blocks, divide_up(blocks, most));
}

// The scratch space holds the parts of the batch norm's two sums, and then those of the filter's gradient.
template <class Strip>
struct WalkStrips {
  static constexpr int kPhases = 2;
  struct Shared {
    float sums[Strip::kSums][kThreads];
  };

  DEVICE void operator()(int phase, Thread thread, Shared& shared) const {
    const auto [part, group] = groups.split(thread.block);
    const int lane = thread.index % kWarpSize, warp = thread.index / kWarpSize, c = group * kWarpSize + lane;
    if (c >= channels) return;
    if (phase == 0) {
      float own_filter[Strip::kTaps], sums[Strip::kSums] = {};
      UNROLL for (int t = 0; t < Strip::kTaps; ++t) own_filter[t] = filter == nullptr ? 0 : filter[t * channels + c];
      const Affine affine = strip.input.affine(c);
      for (int i = part * kStripsInBlock + warp; i < pictures * across.value; i += parts * kStripsInBlock)
        strip.walk(across.split(i).quotient, across.split(i).remainder, c, affine, own_filter, sums);
      UNROLL for (int s = 0; s < Strip::kSums; ++s) shared.sums[s][thread.index] = sums[s];
      return;
    }
    for (int s = warp; s < Strip::kSums; s += kStripsInBlock) {
      float sum = 0;
      UNROLL for (int other = 0; other < kStripsInBlock; ++other) sum += shared.sums[s][other * kWarpSize + lane];
      partials[(s < 2 ? 2 * part + s : 2 * parts + part * Strip::kTaps + s - 2) * channels + c] = sum;
    }
  }

  Strip strip;
  const float* filter;  // It may be null.
  float* partials;
  int pictures, channels, parts;
  Divisor across;
  Divisor groups{divide_up(channels, kWarpSize)};
};

// Calls `function` with an empty Strip of the right kind.
template <template <class, int, int> class Strip, class Function>
void with_strip(const ConvolutionShape& shape, DType dtype, Function function) {
  const bool is_small = shape.window.rows.size == 3, is_dense = shape.window.rows.stride == 1;
  with_type(dtype, [&]<class T>(T) {
    if (is_small) return is_dense ? function(Strip<T, 3, 1>{}, T{}) : function(Strip<T, 3, 2>{}, T{});
    is_dense ? function(Strip<T, 5, 1>{}, T{}) : function(Strip<T, 5, 2>{}, T{});
  });
}

template <template <class, int, int> class Strip>
int64_t strip_scratch_bytes(const ConvolutionShape& shape, DType dtype) {
  int64_t sums = 0;
  with_strip<Strip>(shape, dtype, [&]<class S, class T>(S, T) {
    sums = parts_for(shape, S::strips_across(shape.window.columns)) * S::kSums;
  });
  return sums * shape.inputs * sizeof(float);
}

// Returns the number of parts.
template <class Strip>
int walk_strips(const ConvolutionShape& shape, Strip strip, const float* filter, const Call& call) {
  strip.before_rows = shape.window.rows.before;
  strip.before_columns = shape.window.columns.before;
  const int64_t across = Strip::strips_across(shape.window.columns);
  const int pictures = shape.window.batch, channels = shape.inputs, parts = parts_for(shape, across);
  const WalkStrips<Strip> kernel{strip, filter,         static_cast<float*>(call.io.scratch), pictures, channels,
                                 parts, Divisor(across)};
  launch(call.stream, int64_t{parts} * kernel.groups.value, kernel);
  return parts;
}

bool can_walk(const ConvolutionShape& shape, const std::optional<InputNorm>& norm) {
  const Slide &rows = shape.window.rows, &columns = shape.window.columns;
  return shape.groups == shape.inputs && shape.groups == shape.outputs && !shape.dense && rows.size == columns.size &&
         (rows.size == 3 || rows.size == 5) && rows.stride <= 2 && (!norm || NormOnLoad::takes(norm->activation)) &&
         std::max(shape.window.batch, rows.input * shape.inputs) * columns.input <= INT32_MAX / 4;
}

struct StoreFilterGradient {
  DEVICE void operator()(int64_t i, const double* sums) const { dfilter[i] = sums[0]; }

  float* dfilter;
};

// O is a FusedGradFilter or a FusedGradInput. Each pointer may be null. It returns the number of parts.
template <class O>
int walk_backwards(const O& op, const Call& call, const float* filter, void* dz, float* dfilter) {
  const Operands& io = call.io;
  const ConvolutionShape& shape = op.shape;
  int parts = 0;
  with_strip<BackwardStrip>(shape, call.signature[op.kX].dtype, [&]<class S, class T>(S strip, T) {
    strip.input = {norm_of(op, io, op.norm.epsilon), op.norm.activation};
    strip.x = plane_of<T>(shape.input_shape(), io[op.kX]);
    strip.dy = plane_of<T>(shape.output_shape(), io[op.kDy]);
    strip.dz = static_cast<T*>(dz);
    strip.gives_dfilter = dfilter != nullptr;
    parts = walk_strips(shape, strip, filter, call);
  });
  if (dfilter != nullptr) {
    add_up<1>(call.stream, static_cast<float*>(io.scratch) + 2 * shape.inputs * parts, parts,
              shape.window.taps() * shape.inputs, StoreFilterGradient{dfilter});
  }
  return parts;
}

}  // namespace

bool supports(const FusedConvolution& op, const OpSignature& /*signature*/) { return can_walk(op.shape, op.norm); }
bool supports(const FusedGradFilter& op, const OpSignature& /*signature*/) { return can_walk(op.shape, op.norm); }
bool supports(const FusedGradInput& op, const OpSignature& /*signature*/) {
  return !op.residual && can_walk(op.shape, op.norm);
}

int64_t scratch_bytes(const FusedConvolution& op, const OpSignature& signature) {
  return strip_scratch_bytes<ForwardStrip>(op.shape, signature[op.kX].dtype);
}

int64_t scratch_bytes(const FusedGradFilter& op, const OpSignature& signature) {
  return strip_scratch_bytes<BackwardStrip>(op.shape, signature[op.kX].dtype);
}

int64_t scratch_bytes(const FusedGradInput& op, const OpSignature& signature) {
  return strip_scratch_bytes<BackwardStrip>(op.shape, signature[op.kX].dtype);
}

// The last pass reads x again, and reads dz. Without a residual, dz is not an output either.
int64_t repeated_bytes(const FusedGradInput& op, const OpSignature& signature) {
  return (op.residual ? 2 : 3) * signature[op.kX].bytes();
}

void run(const FusedConvolution& op, const Call& call) {
  const Operands& io = call.io;
  int parts = 0;
  with_strip<ForwardStrip>(op.shape, call.signature[op.kX].dtype, [&]<class S, class T>(S strip, T) {
    if (op.norm) strip.input = {norm_of(op, io, op.norm->epsilon), op.norm->activation};
    strip.x = plane_of<T>(op.shape.input_shape(), io[op.kX]);
    strip.y = plane_of<T>(op.shape.output_shape(), io[op.kY]);
    parts = walk_strips(op.shape, strip, io.get<float>(op.kFilter), call);
  });
  auto *mean = io.get<float>(op.kMeanOfY), *variance = io.get<float>(op.kVarianceOfY);
  const double share = 1.0 / call.signature[op.kY].rows();
  add_up<2>(call.stream, io.scratch, parts, op.shape.outputs, [=] ON_DEVICE(int64_t c, const double* sums) {
    mean[c] = sums[0] * share;
    variance[c] = variance_from(sums[1] * share, sums[0] * share);
  });
}

void run(const FusedGradFilter& op, const Call& call) {
  walk_backwards(op, call, nullptr, nullptr, call.io.get<float>(op.kDfilter));
}

void run(const FusedGradInput& op, const Call& call) {
  const Operands& io = call.io;
  const int parts = walk_backwards(op, call, io.get<float>(op.kFilter), io[op.kDx], io.find<float>(op.kDfilter));
  add_up_gradients(call.stream, io.scratch, parts, op.shape.inputs, norm_of(op, io, op.norm.epsilon),
                   io.get<float>(op.kDgamma), io.get<float>(op.kDbeta));
  finish_norm_gradient(op, call);
}

}  // namespace cnnbench::cuda
