// The SIMD kernels for squeeze-and-excite. kernels.cpp includes this once for each instruction set.

namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

// Two sums over the pixels of each picture, for each channel. `own` is the index of that picture and channel in a
// tensor with a row for each picture. It calls add(element index, channel, own, lanes, first, second) for each vector,
// and then finish(thread, channel, own, lanes, first, second). One thread makes each sum, so the thread count changes
// no bit.
template <class Add, class Finish>
void sum_each_picture(const TensorType& type, int64_t pictures, Add add, Finish finish) {
  constexpr int64_t kLine = 16, kWidest = 2048, kRowsAtOnce = 4;
  const int64_t channels = type.channels(), pixels = type.rows() / pictures;
  const int64_t parts = thread_count() / std::gcd<int64_t>(thread_count(), pictures);
  const int64_t width = std::min(round_up(divide_up(channels, parts), kLine), kWidest),
                blocks = divide_up(channels, width);
  parallel_for(pictures * blocks, [&](Part part) HWY_ATTR {
    const Add local = add;
    for (int64_t item = part.begin; item < part.end; ++item) {
      const int64_t picture = item / blocks, begin = item % blocks * width, end = std::min(begin + width, channels);
      Vec sums[kWidest / kLanes][2];
      for (int64_t c = begin; c < end; c += kLanes)
        sums[(c - begin) / kLanes][0] = sums[(c - begin) / kLanes][1] = splat(0);
      for (int64_t row = picture * pixels, last = row + pixels; row < last; row += kRowsAtOnce) {
        const int64_t stop = std::min(row + kRowsAtOnce, last) * channels;
        for_each_vector(begin, end, [&](int64_t c, auto lanes) CNNBENCH_INLINE {
          Vec first = splat(0), second = splat(0);
          for (int64_t i = row * channels + c; i < stop; i += channels)
            local(i, c, picture * channels + c, lanes, first, second);
          sums[(c - begin) / kLanes][0] += first;
          sums[(c - begin) / kLanes][1] += second;
        });
      }
      for_each_vector(begin, end, [&](int64_t c, auto lanes) CNNBENCH_INLINE {
        finish(part.index, c, picture * channels + c, lanes, sums[(c - begin) / kLanes][0],
               sums[(c - begin) / kLanes][1]);
      });
    }
  });
}

// Calls body(T{}, read). read(element index, channel, lanes) gives x, after the op's batch norm if it has one.
template <class O, class Body>
void with_input(const OpSignature& signature, const Operands& io, Body body) {
  const auto& op = signature.as<O>();
  with_stored_type(signature[op.kX].dtype, [&]<class T>(T) HWY_ATTR {
    const T* x = io.get<T>(op.kX);
    if constexpr (requires { &O::norm; }) {
      const Norm norm = norm_of(op, io, op.norm.epsilon);
      auto* scale = static_cast<float*>(io.scratch);
      write_scale(norm, signature[op.kX].channels(), scale);
      with_activation(op.norm.activation, [&](auto function) HWY_ATTR {
        body(T{}, [=](int64_t i, int64_t c, auto lanes) CNNBENCH_INLINE {
          const Vec centred = load(x + i, lanes) - load(norm.mean + c, lanes);
          return activate(function, hn::MulAdd(centred, load(scale + c, lanes), load(norm.beta + c, lanes)));
        });
      });
    } else {
      body(T{}, [=](int64_t i, int64_t, auto lanes) CNNBENCH_INLINE { return load(x + i, lanes); });
    }
  });
}

// Writes the only output: `factor` times each picture's sums of term(element index, channel, lanes).
template <class T, class Term>
void write_sums(const OpSignature& signature, const Operands& io, float factor, Term term) {
  T* sums = static_cast<T*>(io.outputs.front());
  sum_each_picture(
      signature.inputs.front(), signature.outputs.front().rows(),
      [=](int64_t i, int64_t c, int64_t, auto lanes, Vec& sum, Vec&) CNNBENCH_INLINE { sum += term(i, c, lanes); },
      [=](int, int64_t, int64_t own, auto lanes, Vec sum, Vec)
          CNNBENCH_INLINE { store(splat(factor) * sum, sums + own, lanes); });
}

template <class O>
void squeeze(const OpSignature& signature, const Operands& io) {
  const float share = static_cast<double>(signature[O::kY].rows()) / signature[O::kX].rows();
  with_input<O>(signature, io, [&]<class T>(T, auto read) HWY_ATTR { write_sums<T>(signature, io, share, read); });
}

template <class O>
void excite(const OpSignature& signature, const Operands& io) {
  const int64_t channels = signature[O::kX].channels(), pixels = signature[O::kX].rows() / signature[O::kScale].rows();
  with_input<O>(signature, io, [&]<class T>(T, auto read) HWY_ATTR {
    parallel_for(signature[O::kX].rows(), [&](Part part) HWY_ATTR {
      const auto local = read;
      const T* scales = io.get<T>(O::kScale);
      T* y = io.get<T>(O::kY);
      for (int64_t row = part.begin; row < part.end; ++row) {
        const T* scale = scales + row / pixels * channels;
        for_each_vector(0, channels, [=, first = row * channels](int64_t c, auto lanes) CNNBENCH_INLINE {
          store(local(first + c, c, lanes) * load(scale + c, lanes), y + first + c, lanes);
        });
      }
    });
  });
}

template <class O>
void gate_grad(const OpSignature& signature, const Operands& io) {
  with_input<O>(signature, io, [&]<class T>(T, auto read) HWY_ATTR {
    write_sums<T>(signature, io, 1, [=, dy = io.get<T>(O::kDy)](int64_t i, int64_t c, auto lanes) CNNBENCH_INLINE {
      return read(i, c, lanes) * load(dy + i, lanes);
    });
  });
}

// The first pass of the batch norm's gradient writes dz into the memory of dx.
void excite_grad(const OpSignature& signature, const Operands& io) {
  const auto& op = signature.as<FusedExciteGrad>();
  const TensorType& type = signature[op.kX];
  const float share = static_cast<double>(type.shape[0]) / type.rows();
  const Norm norm = norm_of(op, io, op.norm.epsilon);
  const ChannelScratch scratch(type.channels(), io.scratch);
  float* scale = scratch.shared(0);
  write_scale(norm, type.channels(), scale);
  scratch.clear();
  const auto add_to_totals = [=](int thread, int64_t c, int64_t, auto lanes, Vec sum, Vec moment) CNNBENCH_INLINE {
    float sums[kLanes], moments[kLanes];
    store(sum, sums, AllLanes{});
    store(moment, moments, AllLanes{});
    double* totals = scratch.sums(thread) + c;
    for (size_t i = 0; i < lanes.count; ++i) totals[i] += sums[i], totals[scratch.width() + i] += moments[i];
  };
  with_stored_type(type.dtype, [&]<class T>(T) HWY_ATTR {
    const T *dy = io.get<T>(op.kDy), *gate = io.get<T>(op.kScale), *dmean = io.get<T>(op.kDmean), *x = io.get<T>(op.kX);
    T* result = io.get<T>(op.kDx);
    with_activation(op.norm.activation, [&](auto function) HWY_ATTR {
      const auto add = [=](int64_t i, int64_t c, int64_t own, auto lanes, Vec& sum, Vec& moment) CNNBENCH_INLINE {
        const Vec centred = load(x + i, lanes) - load(norm.mean + c, lanes);
        const Vec da =
            hn::MulAdd(load(dy + i, lanes), load(gate + own, lanes), splat(share) * load(dmean + own, lanes));
        const Vec dz =
            activation_gradient(function, da, hn::MulAdd(centred, load(scale + c, lanes), load(norm.beta + c, lanes)));
        store(dz, result + i, lanes);
        sum += dz;
        moment = hn::MulAdd(dz, centred, moment);
      };
      sum_each_picture(type, type.shape[0], add, add_to_totals);
    });
  });
  finish_batch_norm_grad({.epsilon = op.norm.epsilon, .defers = op.defers}, type,
                         second_pass_of(op, op.norm.epsilon, signature, io, io[op.kDx]));
}

std::optional<Kernel> excitation_kernel(const OpSignature& signature) {
  const auto with_scratch = [&](auto run) {
    return simd_kernel(signature, run, ChannelScratch::bytes(signature.inputs.front().channels()));
  };
  if (signature.is<AveragePool>() && signature.as<AveragePool>().window.is_global())
    return simd_kernel(signature, squeeze<AveragePool>);
  if (signature.is<ScaleChannels>()) return simd_kernel(signature, excite<ScaleChannels>);
  if (signature.is<ScaleGrad>()) return simd_kernel(signature, gate_grad<ScaleGrad>);
  if (signature.is<FusedSqueeze>()) return with_scratch(&squeeze<FusedSqueeze>);
  if (signature.is<FusedExcite>()) return with_scratch(&excite<FusedExcite>);
  if (signature.is<FusedGateGrad>()) return with_scratch(&gate_grad<FusedGateGrad>);
  if (signature.is<FusedExciteGrad>()) return with_scratch(&excite_grad);
  return std::nullopt;
}

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
