// The direct int8 convolutions. convolution.cpp includes this once for each instruction set.

namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kCopyStep = 16;

// Widens to T. It may read and write up to kCopyStep - 1 elements too many.
template <class T>
HWY_INLINE void copy_generously(const uint8_t* from, int64_t count, T* to) {
  const hn::CappedTag<T, kCopyStep> wide;
  for (int64_t i = 0; i < count; i += hn::MaxLanes(wide)) {
    const auto bytes = hn::LoadU(hn::Rebind<uint8_t, decltype(wide)>(), from + i);
    if constexpr (sizeof(T) == 1) {
      hn::StoreU(bytes, wide, to + i);
    } else {
      hn::StoreU(hn::PromoteTo(wide, bytes), wide, to + i);
    }
  }
}

// Packs a row for each position: the plan's span of channels from `first_channel` on, for each tap of the window.
template <class T>
HWY_NOINLINE void pack_byte_windows(const Int8Plan& plan, const Int8Operands& operands, Range positions,
                                    int64_t first_channel, T* rows) {
  const WindowGeometry windows = plan.windows;
  const int64_t channels = windows.channels, span = plan.span, taps = windows.columns.size;
  const int64_t row_step = plan.row_words() * plan.terms_per_word(), run = taps * span;
  const int64_t last_safe = windows.pixel(windows.batch, 0, 0) * channels - kCopyStep;
  const uint8_t *const x = operands.x, zero = *operands.x_levels.zeros;
  const auto copy = [=](int64_t start, int64_t count, T* to) CNNBENCH_INLINE {
    start + count <= last_safe ? copy_generously(x + start, count, to) : void(std::copy_n(x + start, count, to));
  };
  Lines lines(windows, positions);
  while (const Line* next = lines.next()) {
    const Line line = *next;
    for (int64_t u = 0; u < windows.rows.size; ++u) {
      const int64_t row = windows.rows.start(line.row) + u;
      const bool is_inside = row >= 0 && row < windows.rows.input;
      const int64_t origin = windows.pixel(line.picture, row, 0) * channels + first_channel;
      T* to = rows + line.index * row_step + u * run;
      for (int64_t column = line.columns.begin; column < line.columns.end; ++column, to += row_step) {
        const int64_t left = windows.columns.start(column);
        if (is_inside && span == channels && left >= 0 && left + taps <= windows.columns.input) {
          copy(origin + left * channels, run, to);
          continue;
        }
        for (int64_t cell = left; cell < left + taps; ++cell) {
          T* own = to + (cell - left) * span;
          is_inside&& cell >= 0 && cell < windows.columns.input ? copy(origin + cell * channels, span, own)
                                                                : void(std::fill_n(own, span, zero));
        }
      }
    }
  }
}

// Writes what to add to each sum of a panel, if the kernel takes `assumed_zero` from each byte of x.
HWY_INLINE void write_corrections(const Int8Operands& operands, Range panel, int assumed_zero, int32_t* corrections) {
  const IntegerVec factor = hn::Set(kIntegers, assumed_zero - *operands.x_levels.zeros);
  for (int64_t c = 0; c < kPanel; c += kLanes)
    hn::StoreU(factor * hn::LoadU(kIntegers, operands.packed_filter + panel.begin + c), kIntegers, corrections + c);
}

template <bool kBytes>
void convolve_directly(const Int8Plan& plan, const Int8Operands& operands, Range positions, Range columns,
                       int32_t* scratch) {
  using Term = std::conditional_t<kBytes, uint8_t, int16_t>;
  const bool reads_in_place = kBytes && plan.windows.is_pixel_by_pixel() && plan.span % 8 == 0;
  const int64_t outputs = plan.shape.outputs, element_bytes = operands.result_levels.scales ? 1 : sizeof(float);
  int32_t corrections[kPanel];
  IntegerFactors factors{.left = reinterpret_cast<const std::byte*>(scratch),
                         .row_bytes = reads_in_place ? plan.shape.inputs : plan.row_words() * int64_t{sizeof(int32_t)},
                         .depth = plan.depth_words,
                         .starts = corrections,
                         .sums = scratch + plan.input_words(),
                         .gives_floats = true};
  int64_t packed_source = -1;
  for (int64_t column = columns.begin; column < columns.end; column += kPanel) {
    const Range panel{column, std::min(column + kPanel, columns.end)};
    const int64_t source = plan.shape.groups == 1 ? 0 : plan.first_source(column);
    if (reads_in_place) {
      factors.left = reinterpret_cast<const std::byte*>(operands.x + positions.begin * plan.shape.inputs + source);
    } else if (std::exchange(packed_source, source) != source) {
      pack_byte_windows(plan, operands, positions, source, reinterpret_cast<Term*>(scratch));
    }
    write_corrections(operands, panel, 0, corrections);
    factors.right = operands.packed_filter + plan.panel_start(column);

    const int64_t first_byte = (positions.begin * outputs + column) * element_bytes;
    const bool has_like_residual = operands.residual && !operands.residual_levels.scales == (element_bytes > 1);
    factors.wanted = {static_cast<const char*>(operands.result) + first_byte,
                      static_cast<const char*>(has_like_residual ? operands.residual : operands.result) + first_byte};
    factors.wanted_step = (column - columns.begin) * element_bytes % 64 == 0 ? outputs * element_bytes : 0;
    multiply_integers<kBytes>(factors, positions.size(), panel.size());
    Int8Epilogue(plan, operands, panel).finish({static_cast<float*>(factors.sums), positions.begin, positions.size()});
  }
}

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
