#include "backend/cuda/kernels/warp.h"

// Attention whose scores never leave the registers (Dao et al. 2022). A block takes one head of one picture, and keeps
// two of its matrices in shared memory. Each warp takes 16 tokens at a time, and meets all the others:
//
//   Kernel              The warp's tokens   In shared memory   Writes
//   Attend              queries             keys, values       y
//   QueryGradient       queries, dy         keys, values       the queries' gradient, and each query's softmax
//   KeyValueGradients   keys, values        queries, dy        the gradients of the keys and values
//
// Each result has one writer, so there are no atomics, and every run gives the same bits.
namespace cnnbench::cuda {
namespace {

constexpr int kHeadSize = 64, kSquares = kHeadSize / kSide, kChunks = kHeadSize / 8;
constexpr float kNoScore = -1e30F;  // It is finite, so that the difference of two is not NaN.

// The weight of a score is 2^(score - largest) * share.
struct alignas(16) RowSoftmax {
  DEVICE float weight_of(float score) const { return exp2f(score - largest) * share; }

  float largest;
  float share;
  float mean_dweight;  // Each key's dweight counts with its weight.
};
using TwoSoftmaxes = Lanes<RowSoftmax[2]>;

// The first head's matrix in the first picture of a tensor. A row holds one token.
template <class T>
struct HeadMatrix {
  T* start;
  int stride;
};

// One head of one picture, and the work that the three kernels share.
template <class T>
struct OneHead {
  using Chunk = Pack<T, 8>;
  using Pair = Pack<T, 2>;

  DEVICE T* row(const HeadMatrix<T>& matrix, int token) const {
    return matrix.start + (int64_t{picture} * tokens + token) * matrix.stride + head * kHeadSize;
  }
  DEVICE int padded_tokens() const { return (tokens + kSide - 1) / kSide * kSide; }
  // Each row has its chunks in another order, so that the same chunk of eight rows lies in eight different banks.
  DEVICE Chunk* staged(int matrix, int token, int chunk) const {
    return static_cast<Chunk*>(shared) + (matrix * padded_tokens() + token) * kChunks + (chunk ^ (token % kChunks));
  }
  DEVICE RowSoftmax* staged_softmaxes() const { return reinterpret_cast<RowSoftmax*>(staged(2, 0, 0)); }

  DEVICE void stage(int thread, const HeadMatrix<T>& first, const HeadMatrix<T>& second) const {
    UNROLL_BY_4 for (int i = thread; i < padded_tokens() * kChunks; i += kWarpsInBlock * kWarpSize) {
      const int token = i / kChunks, chunk = i % kChunks;
      const auto read = [&](const HeadMatrix<T>& matrix) {
        return token < tokens ? reinterpret_cast<const Chunk*>(row(matrix, token))[chunk] : Chunk{};
      };
      const Chunk of_first = read(first), of_second = read(second);
      *staged(0, token, chunk) = of_first;
      *staged(1, token, chunk) = of_second;
    }
  }

  // Calls visit(lane, square, pair, its address) for each pair of neighbours in the real tokens among 16.
  template <class Visit>
  DEVICE void for_each_pair(const HeadMatrix<T>& matrix, int first, Visit visit) const {
    for_each_lane([&](int lane) {
      UNROLL for (int i = 0; i < kSquares * kElements / 2; ++i) {
        const int square = i / (kElements / 2), pair = i % (kElements / 2), token = first + row_of(lane, 2 * pair);
        if (token < tokens)
          visit(lane, square, pair,
                reinterpret_cast<Pair*>(row(matrix, token) + square * kSide + column_of(lane, 2 * pair)));
      }
    });
  }
  DEVICE void load(const HeadMatrix<T>& matrix, int first, Factors<T>* squares) const {
    for_each_pair(matrix, first,
                  [&](int lane, int square, int pair, const Pair* from) { squares[square][lane][pair] = *from; });
  }
  DEVICE void store(const Sums* squares, float factor, const HeadMatrix<T>& matrix, int first) const {
    for_each_pair(matrix, first, [&](int lane, int square, int pair, Pair* to) {
      Pair result;
      UNROLL for (int k = 0; k < 2; ++k) result.set(k, factor * squares[square][lane][2 * pair + k]);
      *to = result;
    });
  }

  // The quarters come row by row.
  template <bool kTransposes>
  DEVICE Factors<T> staged_square(int matrix, int first, int square) const {
    Factors<T> quarters;
    load_quarters<kTransposes, T>(
        [&](int i) { return staged(matrix, first + i / 16 * 8 + i % 8, 2 * square + i / 8 % 2); }, quarters);
    return quarters;
  }
  // Returns the dot product of each of the warp's tokens with each of 16 staged ones.
  DEVICE Sums dot(const Factors<T>* own, int matrix, int first) const {
    Sums sums{};
    UNROLL for (int square = 0; square < kSquares; ++square) {
      const Factors<T> others = staged_square<false>(matrix, first, square);
      UNROLL for (int half = 0; half < 2; ++half)
          multiply_half<T>(own[square], others, 2 * half, 2 * half + 1, half, sums);
    }
    return sums;
  }
  // Adds those 16 tokens to each of the warp's sums, with the factors that factor(lane, element) gives.
  template <class Factor>
  DEVICE void mix(Factor factor, int matrix, int first, Sums* sums) const {
    Factors<T> factors;
    for_each_lane(
        [&](int lane) { UNROLL for (int e = 0; e < kElements; ++e) factors[lane][e / 2].set(e % 2, factor(lane, e)); });
    UNROLL for (int square = 0; square < kSquares; ++square) {
      const Factors<T> others = staged_square<true>(matrix, first, square);
      UNROLL for (int half = 0; half < 2; ++half) multiply_half<T>(factors, others, half, half + 2, half, sums[square]);
    }
  }

  // Scores are in powers of two. A token that only pads gets kNoScore.
  DEVICE Sums scores(const Factors<T>* own, int first) const {
    constexpr float kLog2OfE = 1.44269504F;
    Sums sums = dot(own, 0, first);
    for_each_lane([&](int lane) {
      UNROLL for (int e = 0; e < kElements; ++e) sums[lane][e] =
          first + column_of(lane, e) < tokens ? sums[lane][e] * (scale * kLog2OfE) : kNoScore;
    });
    return sums;
  }

  // A first pass over the keys. Each lane sums its own columns, and the four lanes of a row then join their sums.
  template <bool kGradient>
  DEVICE TwoSoftmaxes softmaxes_of(const Factors<T>* queries, const Factors<T>* dy) const {
    Lanes<float> largest[2], powers[2] = {}, dweighted[2] = {};
    for_each_lane([&](int lane) { largest[0][lane] = largest[1][lane] = kNoScore; });
    const auto raise = [&](int half, int lane, float score) {
      const float top = fmaxf(largest[half][lane], score), factor = exp2f(largest[half][lane] - top);
      largest[half][lane] = top, powers[half][lane] *= factor, dweighted[half][lane] *= factor;
    };
    for (int first = 0; first < tokens; first += kSide) {
      const Sums score = scores(queries, first), dweight = kGradient ? dot(dy, 1, first) : Sums{};
      for_each_lane([&](int lane) {
        const float* s = score[lane];
        UNROLL for (int half = 0, e = 0; half < 2; ++half, e += 2)
            raise(half, lane, fmaxf(fmaxf(s[e], s[e + 1]), fmaxf(s[e + 4], s[e + 5])));
        UNROLL for (int e = 0; e < kElements; ++e) {
          const float power = exp2f(s[e] - largest[half_of(e)][lane]);
          powers[half_of(e)][lane] += power;
          if (kGradient) dweighted[half_of(e)][lane] += power * dweight[lane][e];
        }
      });
    }
    TwoSoftmaxes result;
    UNROLL for (int half = 0; half < 2; ++half) {
      UNROLL for (int distance = 1; distance < 4; distance *= 2) {
        const Lanes<float> other = swap_lanes(largest[half], distance);
        for_each_lane([&](int lane) { raise(half, lane, other[lane]); });
        const Lanes<float> more = swap_lanes(powers[half], distance), dmore = swap_lanes(dweighted[half], distance);
        for_each_lane([&](int lane) { powers[half][lane] += more[lane], dweighted[half][lane] += dmore[lane]; });
      }
      for_each_lane([&](int lane) {
        const float share = 1 / powers[half][lane];
        result[lane][half] = {largest[half][lane], share, dweighted[half][lane] * share};
      });
    }
    return result;
  }

  int picture;
  int head;
  int tokens;
  float scale;
  void* shared;
};

template <class T>
struct AttentionOperands {
  DEVICE OneHead<T> head_of(int block, void* shared) const {
    return {block / heads, block % heads, tokens, scale, shared};
  }

  int tokens;
  int heads;
  float scale;
  HeadMatrix<T> queries, keys, values;
  HeadMatrix<T> y;  // In the backward pass it is dy.
  HeadMatrix<T> dqueries{}, dkeys{}, dvalues{};
  RowSoftmax* softmaxes = nullptr;
};

template <class T>
struct Attend : AttentionOperands<T> {
  DEVICE void stage(Thread thread, void* shared) const {
    this->head_of(thread.block, shared).stage(thread.index, this->keys, this->values);
  }

  DEVICE void compute(int block, int warp, void* shared) const {
    const OneHead<T> head = this->head_of(block, shared);
    for (int own = warp * kSide; own < head.tokens; own += kWarpsInBlock * kSide) {
      Factors<T> own_queries[kSquares] = {};
      head.load(this->queries, own, own_queries);
      const TwoSoftmaxes softmax = head.template softmaxes_of<false>(own_queries, nullptr);
      Sums sums[kSquares] = {};
      for (int first = 0; first < head.tokens; first += kSide) {
        const Sums scores = head.scores(own_queries, first);
        head.mix([&](int lane, int e) { return softmax[lane][half_of(e)].weight_of(scores[lane][e]); }, 1, first, sums);
      }
      head.store(sums, 1, this->y, own);
    }
  }
};

template <class T>
struct QueryGradient : AttentionOperands<T> {
  DEVICE void stage(Thread thread, void* shared) const {
    this->head_of(thread.block, shared).stage(thread.index, this->keys, this->values);
  }

  DEVICE void compute(int block, int warp, void* shared) const {
    const OneHead<T> head = this->head_of(block, shared);
    for (int own = warp * kSide; own < head.tokens; own += kWarpsInBlock * kSide) {
      Factors<T> own_queries[kSquares] = {}, dy[kSquares] = {};
      head.load(this->queries, own, own_queries);
      head.load(this->y, own, dy);
      const TwoSoftmaxes softmax = head.template softmaxes_of<true>(own_queries, dy);
      for_each_lane([&](int lane) {
        RowSoftmax* kept = this->softmaxes + int64_t{block} * head.padded_tokens() + own;
        if (lane % 4 == 0) kept[row_of(lane, 0)] = softmax[lane][0], kept[row_of(lane, 2)] = softmax[lane][1];
      });
      Sums sums[kSquares] = {};
      for (int first = 0; first < head.tokens; first += kSide) {
        const Sums scores = head.scores(own_queries, first), dweights = head.dot(dy, 1, first);
        const auto dscore = [&](int lane, int e) {
          const RowSoftmax& row = softmax[lane][half_of(e)];
          return row.weight_of(scores[lane][e]) * (dweights[lane][e] - row.mean_dweight);
        };
        head.mix(dscore, 0, first, sums);
      }
      head.store(sums, head.scale, this->dqueries, own);
    }
  }
};

// Its squares are transposed: a row is a key, and a column is a query.
template <class T>
struct KeyValueGradients : AttentionOperands<T> {
  DEVICE void stage(Thread thread, void* shared) const {
    const OneHead<T> head = this->head_of(thread.block, shared);
    head.stage(thread.index, this->queries, this->y);
    for (int token = thread.index; token < head.padded_tokens(); token += kWarpsInBlock * kWarpSize)
      head.staged_softmaxes()[token] = this->softmaxes[thread.block * head.padded_tokens() + token];
  }

  DEVICE void compute(int block, int warp, void* shared) const {
    const OneHead<T> head = this->head_of(block, shared);
    for (int own = warp * kSide; own < head.tokens; own += kWarpsInBlock * kSide) {
      Factors<T> own_keys[kSquares] = {}, own_values[kSquares] = {};
      head.load(this->keys, own, own_keys);
      head.load(this->values, own, own_values);
      Sums for_keys[kSquares] = {}, for_values[kSquares] = {};
      for (int first = 0; first < head.tokens; first += kSide) {
        Sums weights = head.scores(own_keys, first), dscores = head.dot(own_values, 1, first);
        for_each_lane([&](int lane) {
          UNROLL for (int e = 0; e < kElements; ++e) {
            const RowSoftmax query = head.staged_softmaxes()[first + column_of(lane, e)];
            weights[lane][e] = query.weight_of(weights[lane][e]);
            dscores[lane][e] = weights[lane][e] * (dscores[lane][e] - query.mean_dweight);
          }
        });
        head.mix([&](int lane, int e) { return weights[lane][e]; }, 1, first, for_values);
        head.mix([&](int lane, int e) { return dscores[lane][e]; }, 0, first, for_keys);
      }
      head.store(for_keys, head.scale, this->dkeys, own);
      head.store(for_values, 1, this->dvalues, own);
    }
  }
};

int shared_bytes_for(const AttentionShape& shape) {
  return round_up(shape.tokens, kSide) * (2 * kHeadSize * sizeof(__half) + sizeof(RowSoftmax));
}

// Calls `function` with the operands, in the type that they are stored in.
template <class Function>
void with_operands(const AttentionShape& shape, DType dtype, void* x, void* y, Function function) {
  const auto call = [&]<class T>(T) {
    const int width = shape.width();
    const auto part = [&](void* tensor, int number) {
      return HeadMatrix<T>{static_cast<T*>(tensor) + number * width, 3 * width};
    };
    function(AttentionOperands<T>{static_cast<int>(shape.tokens),
                                  static_cast<int>(shape.heads),
                                  static_cast<float>(shape.scale()),
                                  part(x, 0),
                                  part(x, 1),
                                  part(x, 2),
                                  {static_cast<T*>(y), width}},
             part);
  };
  dtype == DType::kF16 ? call(__half{}) : call(__nv_bfloat16{});
}

}  // namespace

bool FusedAttention::is_possible() const {
  return size_of(dtype) == 2 && shape.head_size == kHeadSize && shape.tokens < most_shared_bytes &&
         shared_bytes_for(shape) <= most_shared_bytes;
}

int64_t FusedAttention::gradient_scratch_bytes() const {
  return shape.batch * shape.heads * round_up(shape.tokens, kSide) * sizeof(RowSoftmax);
}

void FusedAttention::run(const Attention& op, const Operands& io, Stream& stream) const {
  with_operands(shape, dtype, io[op.kX], io[op.kY], [&]<class T>(const AttentionOperands<T>& operands, auto /*part*/) {
    launch_warps(stream, shape.batch * shape.heads, shared_bytes_for(shape), most_shared_bytes, Attend<T>{operands});
  });
}

void FusedAttention::run(const AttentionGrad& op, const Operands& io, Stream& stream) const {
  with_operands(shape, dtype, io[op.kX], io[op.kDy], [&]<class T>(AttentionOperands<T> operands, auto part) {
    operands.dqueries = part(io[op.kDx], 0), operands.dkeys = part(io[op.kDx], 1),
    operands.dvalues = part(io[op.kDx], 2);
    operands.softmaxes = static_cast<RowSoftmax*>(io.scratch);
    const int64_t blocks = shape.batch * shape.heads;
    launch_warps(stream, blocks, shared_bytes_for(shape), most_shared_bytes, QueryGradient<T>{operands});
    launch_warps(stream, blocks, shared_bytes_for(shape), most_shared_bytes, KeyValueGradients<T>{operands});
  });
}

}  // namespace cnnbench::cuda
