#include "backend/cpu/attention.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/attention.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/conv/pack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cnnbench::cpu::HWY_NAMESPACE {
namespace {

// Scores are computed transposed, for one panel of queries at a time: a row for each key and a lane for each query. The
// softmax then runs down the rows, and never adds across lanes.
class Head {
 public:
  // With no scratch space, it only counts the words that it needs.
  Head(const AttentionShape& shape, float* scratch)
      : tokens_(shape.tokens),
        size_(shape.head_size),
        scale_(shape.scale()),
        row_words_(padded_words(size_)),
        panel_words_(padded_words(tokens_ * kPanel)) {
    const auto take = [&](int64_t count) {
      words_ += padded_words(count);
      return scratch == nullptr ? nullptr : scratch + words_ - padded_words(count);
    };
    for (float** rows : {&keys_, &values_}) *rows = take(tokens_ * row_words_);
    for (float** panels : {&mixed_, &queries_, &dy_, &dkeys_, &dvalues_})
      *panels = take(divide_up(size_, kPanel) * panel_words_);
    for (float** block : {&weights_, &dscores_}) *block = take(tokens_ * kBlockWords);
    for (float** panel : {&scores_, &dweights_}) *panel = take(panel_words_);
    transposed_ = take(round_up(size_, kLanes) * kPanel);
    sums_ = take(kPanel * kPanel);
  }

  int64_t words() const { return words_; }

  // A pointer is to the head's first element, and a step leads from one token to the next.
  template <class T>
  void attend(const T* q, const T* k, const T* v, int64_t step, T* y, int64_t y_step) {
    pack_rows(k, step, keys_);
    pack_panels(v, step, mixed_);
    for (int64_t first = 0; first < tokens_; first += kPanel) {
      const int64_t count = std::min(kPanel, tokens_ - first);
      compare(keys_, q + first * step, step, count, scores_);
      softmax();
      mix(scores_, count, y + first * y_step, y_step);
    }
  }

  template <class T>
  void attend_backwards(const T* q, const T* k, const T* v, int64_t step, const T* dy, int64_t y_step, T* dq, T* dk,
                        T* dv) {
    pack_rows(k, step, keys_);
    pack_rows(v, step, values_);
    pack_panels(k, step, mixed_);
    pack_panels(q, step, queries_);
    pack_panels(dy, y_step, dy_);
    for (int64_t block = 0; block < tokens_; block += kBlock) {
      const int64_t end = std::min(block + kBlock, tokens_);
      for (int64_t first = block; first < end; first += kPanel) {
        const int64_t count = std::min(kPanel, end - first);
        compare(keys_, q + first * step, step, count, scores_);
        softmax();
        compare(values_, dy + first * y_step, y_step, count, dweights_);
        softmax_backwards(first - block);
        mix(dweights_, count, dq + first * step, step);
      }
      for (int64_t c = 0; c < size_; c += kPanel) {
        const int64_t panel = c / kPanel * panel_words_, rows = panel + block * kPanel;
        product<1>(tokens_, {dscores_, kBlockWords, queries_ + rows, end - block, dkeys_ + panel, block > 0});
        product<1>(tokens_, {weights_, kBlockWords, dy_ + rows, end - block, dvalues_ + panel, block > 0});
      }
    }
    for (int64_t c = 0; c < size_; c += kPanel) {
      write(dkeys_ + c / kPanel * panel_words_, tokens_, c, dk, step);
      write(dvalues_ + c / kPanel * panel_words_, tokens_, c, dv, step);
    }
  }

 private:
  // The gradients of the keys and the values are summed over this many queries at once.
  static constexpr int64_t kBlock = 128, kBlockWords = padded_words(kBlock);

  // Every product here is a whole panel wide, so it needs only the widest tiles.
  template <int kDepthStep>
  HWY_NOINLINE static void product(int64_t rows, Factors factors) {
    static constexpr auto kTiles = []<int... kRows>(std::integer_sequence<int, kRows...>) {
      return std::array{&micro_kernel<kDepthStep, false, kRows + 1, kTileVectors>...};
    }(std::make_integer_sequence<int, kTileRows>());
    factors.ahead = reinterpret_cast<const char*>(factors.right);
    for_each_height(rows, [&](int64_t height, int64_t tiles) { kTiles[height - 1](factors, tiles, nullptr); });
  }

  template <class T>
  HWY_NOINLINE void pack_rows(const T* from, int64_t step, float* to) const {
    for (int64_t token = 0; token < tokens_; ++token)
      copy_elements(from + token * step, size_, to + token * row_words_);
  }

  template <class T>
  HWY_NOINLINE void pack_panels(const T* from, int64_t step, float* to) const {
    for (int64_t token = 0; token < tokens_; ++token) {
      for (int64_t c = 0; c < size_; c += kPanel) {
        float* row = to + c / kPanel * panel_words_ + token * kPanel;
        if (c + kPanel > size_) fill_zeros(row, kPanel);
        copy_elements(from + token * step + c, std::min(kPanel, size_ - c), row);
      }
    }
  }

  // Writes the products of each of `rows` with each of `count` tokens.
  template <class T>
  HWY_NOINLINE void compare(const float* rows, const T* tokens, int64_t step, int64_t count, float* result) {
    for (int64_t first = 0; first < kPanel; first += kLanes) {
      for (int64_t c = 0; c < size_; c += kLanes) {
        Vec square[kLanes];
        for (int64_t i = 0; i < kLanes; ++i) {
          const T* from = tokens + std::min(first + i, count - 1) * step + c;
          square[i] =
              c + kLanes <= size_ ? load(from, AllLanes{}) : load(from, FirstLanes{static_cast<size_t>(size_ - c)});
        }
        transpose(square);
        for (int64_t i = 0; i < kLanes; ++i) store(square[i], transposed_ + (c + i) * kPanel + first, AllLanes{});
      }
    }
    product<1>(tokens_, {rows, row_words_, transposed_, size_, result});
  }

  // Calls body(vector number, index in a panel) for each vector of each key.
  template <class Body>
  HWY_INLINE void for_each_score(Body body) const {
    for (int64_t i = 0, end = tokens_ * kPanel; i < end; i += kPanel) {
#pragma GCC unroll 4
      for (int v = 0; v < kTileVectors; ++v) body(v, i + v * kLanes);
    }
  }

  HWY_NOINLINE void softmax() {
    float* const scores = scores_;
    const float factor = scale_;
    Vec largest[kTileVectors], sums[kTileVectors];
    for (int v = 0; v < kTileVectors; ++v) largest[v] = splat(-kInfinity), sums[v] = splat(0);
    for_each_score([&](int v, int64_t i) CNNBENCH_INLINE {
      const Vec score = load(scores + i, AllLanes{});
      largest[v] = hn::Max(largest[v], score);
      sums[v] = hn::MulAdd(score, splat(0), sums[v]);  // A score that is not finite must show in the result.
    });
    for_each_score([&](int v, int64_t i) CNNBENCH_INLINE {
      const Vec power = exp_of(factor, load(scores + i, AllLanes{}) - largest[v]);
      sums[v] += power;
      store(power, scores + i, AllLanes{});
    });
    for (Vec& sum : sums) sum = splat(1) / sum;
    for_each_score([&](int v, int64_t i)
                       CNNBENCH_INLINE { store(load(scores + i, AllLanes{}) * sums[v], scores + i, AllLanes{}); });
  }

  // Turns dweights_ into the gradient of the scores. It also copies both panels into their blocks, at `column`.
  HWY_NOINLINE void softmax_backwards(int64_t column) {
    const float* const weights = scores_;
    float *const gradient = dweights_, *const all_weights = weights_ + column, *const all_gradients = dscores_ + column;
    const Vec scale = splat(scale_);
    Vec means[kTileVectors];
    set_to_zero(means);
    for_each_score([&](int v, int64_t i) CNNBENCH_INLINE {
      means[v] = hn::MulAdd(load(weights + i, AllLanes{}), load(gradient + i, AllLanes{}), means[v]);
    });
    for_each_score([&](int v, int64_t i) CNNBENCH_INLINE {
      const Vec weight = load(weights + i, AllLanes{}),
                dscore = scale * weight * (load(gradient + i, AllLanes{}) - means[v]);
      const int64_t place = static_cast<uint64_t>(i) / kPanel * kBlockWords + v * kLanes;
      store(dscore, gradient + i, AllLanes{});
      store(dscore, all_gradients + place, AllLanes{});
      store(weight, all_weights + place, AllLanes{});
    });
  }

  // Writes, for each of `count` queries, the sum of the rows of mixed_ times that query's lane of `panel`.
  template <class T>
  void mix(const float* panel, int64_t count, T* result, int64_t step) {
    for (int64_t c = 0; c < size_; c += kPanel) {
      product<kPanel>(count, {panel, 1, mixed_ + c / kPanel * panel_words_, tokens_, sums_});
      write(sums_, count, c, result, step);
    }
  }

  template <class T>
  HWY_NOINLINE void write(const float* panel, int64_t rows, int64_t first, T* result, int64_t step) const {
    for (int64_t row = 0; row < rows; ++row) {
      for_each_vector(0, std::min(kPanel, size_ - first), [&](int64_t c, auto lanes) CNNBENCH_INLINE {
        store(load(panel + row * kPanel + c, AllLanes{}), result + row * step + first + c, lanes);
      });
    }
  }

  int64_t tokens_;
  int64_t size_;
  float scale_;
  int64_t row_words_;
  int64_t panel_words_;
  int64_t words_ = 0;
  float *keys_, *values_;                              // [token][channel]
  float *mixed_, *queries_, *dy_, *dkeys_, *dvalues_;  // [panel of channels][token][channel]
  float *weights_, *dscores_;                          // [key][query of the block]
  float *scores_, *dweights_;                          // [key][query of the panel]
  float *transposed_, *sums_;
};

template <class O>
void run_heads(const OpSignature& signature, const Operands& io) {
  const AttentionShape& s = signature.as<O>().shape;
  const int64_t words = Head(s, nullptr).words(), width = s.width();
  with_stored_type(signature[O::kX].dtype, [&]<class T>(T) HWY_ATTR {
    parallel_for(s.batch * s.heads, [&](Part part) HWY_ATTR {
      Head head(s, static_cast<float*>(io.scratch) + part.index * words);
      for (int64_t item = part.begin; item < part.end; ++item) {
        const int64_t input = s.input(s.kQueries).index(item / s.heads, item % s.heads, 0, 0);
        const int64_t output = s.output().index(item / s.heads, item % s.heads, 0, 0);
        const T* x = io.get<T>(O::kX) + input;
        if constexpr (std::is_same_v<O, Attention>) {
          head.attend(x, x + width, x + 2 * width, 3 * width, io.get<T>(O::kY) + output, width);
        } else {
          T* dx = io.get<T>(O::kDx) + input;
          head.attend_backwards(x, x + width, x + 2 * width, 3 * width, io.get<T>(O::kDy) + output, width, dx,
                                dx + width, dx + 2 * width);
        }
      }
    });
  });
}

template <class O>
Kernel heads_kernel(const OpSignature& signature) {
  return simd_kernel(signature, run_heads<O>,
                     thread_count() * Head(signature.as<O>().shape, nullptr).words() * sizeof(float));
}

std::optional<Kernel> find_attention_kernel(const OpSignature& signature) {
  if (signature.is<Attention>()) return heads_kernel<Attention>(signature);
  if (signature.is<AttentionGrad>()) return heads_kernel<AttentionGrad>(signature);
  return std::nullopt;
}

}  // namespace
}  // namespace cnnbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cnnbench::cpu {

HWY_EXPORT(find_attention_kernel);

std::optional<Kernel> attention_kernel(const OpSignature& signature) {
  return HWY_DYNAMIC_DISPATCH(find_attention_kernel)(signature);
}

}  // namespace cnnbench::cpu
#endif
