// The SIMD kernels for the int8 ops other than convolutions. kernels.cpp includes this once for each instruction set.

namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

// Calls body(element index, channel, lanes) as parallel_for_each_row does. With one set of levels, rows do not matter.
template <class Body>
void for_each_level(const TensorType& type, LevelVectors levels, Body body) {
  if (levels.is_per_channel) return parallel_for_each_row(type, body);
  parallel_for_each_vector(type.elements(), [=](int64_t i, auto lanes) CNNBENCH_INLINE { body(i, 0, lanes); });
}

void quantize(const OpSignature& signature, const Operands& io) {
  const TensorType& type = signature[Quantize::kX];
  const LevelVectors levels(Quantize::kLevels, signature, io);
  const float *x = io.get<float>(Quantize::kX), *gate = io.find<float>(Quantize::kGate);
  auto* y = io.get<uint8_t>(Quantize::kY);
  const auto write = [=](Vec value, int64_t i, int64_t c, auto lanes) CNNBENCH_INLINE {
    const Vec level = hn::Round(value / scales_of(levels, c, lanes)) + zeros_of(levels, c, lanes);
    store_levels(hn::Min(hn::Max(level, splat(0)), splat(255)), y + i, lanes);
  };
  if (gate == nullptr) {
    return for_each_level(type, levels, [=](int64_t i, int64_t c, auto lanes) CNNBENCH_INLINE {
      write(load(x + i, lanes), i, c, lanes);
    });
  }
  const int64_t channels = type.channels(), pixels = type.rows() / signature[Quantize::kGate].rows();
  parallel_for(type.rows(), [&](Part part) HWY_ATTR {
    const auto local = write;
    for (int64_t row = part.begin; row < part.end; ++row) {
      for_each_vector(0, channels,
                      [&, from = x + row * channels, own = gate + row / pixels * channels, first = row * channels](
                          int64_t c, auto lanes) CNNBENCH_INLINE {
                        local(load(from + c, lanes) * load(own + c, lanes), first + c, c, lanes);
                      });
    }
  });
}

void dequantize(const OpSignature& signature, const Operands& io) {
  const LevelVectors levels(Dequantize::kLevels, signature, io);
  const auto* x = io.get<uint8_t>(Dequantize::kX);
  auto* y = io.get<float>(Dequantize::kY);
  for_each_level(signature[Dequantize::kX], levels, [=](int64_t i, int64_t c, auto lanes) CNNBENCH_INLINE {
    store((load(x + i, lanes) - zeros_of(levels, c, lanes)) * scales_of(levels, c, lanes), y + i, lanes);
  });
}

void max_pool_bytes(const OpSignature& signature, const Operands& io) {
  const auto& op = signature.as<QuantizedMaxPool>();
  const hn::ScalableTag<uint8_t> bytes;
  parallel_for(op.window.batch * op.window.rows.output, [&](Part part) HWY_ATTR {
    const auto [batch, rows, columns] = op.window;
    const int64_t channels = signature[op.kX].channels(), step = hn::Lanes(bytes);
    uint8_t* y = io.get<uint8_t>(op.kY) + part.begin * columns.output * channels;
    for (int64_t line = part.begin; line < part.end; ++line) {
      const uint8_t* x = io.get<uint8_t>(op.kX) + line / rows.output * rows.input * columns.input * channels;
      const Slide::Range down = rows.inputs_of(line % rows.output);
      for (int64_t column = 0; column < columns.output; ++column, y += channels) {
        const Slide::Range across = columns.inputs_of(column);
        for (int64_t c = 0; c < channels; c += step) {
          auto most = hn::Zero(bytes);
          for (int64_t h = down.begin; h < down.end; ++h) {
            for (int64_t w = across.begin; w < across.end; ++w)
              most = hn::Max(most, hn::LoadN(bytes, x + (h * columns.input + w) * channels + c, channels - c));
          }
          hn::StoreN(most, bytes, y + c, channels - c);
        }
      }
    }
  });
}

std::optional<Kernel> quantized_kernel(const OpSignature& signature) {
  if (signature.is<Quantize>()) return simd_kernel(signature, quantize);
  if (signature.is<Dequantize>()) return simd_kernel(signature, dequantize);
  if (signature.is<QuantizedMaxPool>()) return simd_kernel(signature, max_pool_bytes);
  return std::nullopt;
}

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
