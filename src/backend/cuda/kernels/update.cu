#include <algorithm>
#include <cmath>

#include "backend/cuda/kernels/elements.h"

// A block takes one piece of one tensor in the flat arenas.
namespace cnnbench::cuda {
namespace {

constexpr int64_t kPiece = 8192;  // The size of a piece, in elements.

// The tensors of one launch. They are passed as its kernel argument, which is limited to 4 KiB.
struct Pieces {
  static constexpr int kMostSegments = 100;
  struct Piece {
    int segment;
    int64_t number;  // Its index among the pieces of all launches.
    int64_t begin;
    int64_t end;
  };

  DEVICE Piece of(int64_t block) const {
    const int64_t number = first_pieces[0] + block;
    int segment = 0;
    for (int step = 64; step > 0; step /= 2) {
      if (segment + step < count && first_pieces[segment + step] <= number) segment += step;
    }
    const int64_t begin = segments[segment].offset + (number - first_pieces[segment]) * kPiece;
    return {segment, number, begin, std::min(begin + kPiece, segments[segment].offset + segments[segment].size)};
  }

  int count = 0;
  Segment segments[kMostSegments] = {};
  int64_t first_pieces[kMostSegments + 1] = {};  // One extra entry marks the end of the last segment.
};

int64_t count_pieces(const ApplyGradients& op) {
  int64_t count = 0;
  for (const Segment& segment : op.segments) count += divide_up(segment.size, kPiece);
  return count;
}

// Launches `kernel` with its `pieces` set to each batch of segments in turn.
template <class K>
void launch_on_pieces(Stream& stream, const ApplyGradients& op, K kernel) {
  Pieces& pieces = kernel.pieces;
  for (const Segment& segment : op.segments) {
    const int64_t end = pieces.first_pieces[pieces.count] + divide_up(segment.size, kPiece);
    pieces.segments[pieces.count] = segment;
    pieces.first_pieces[++pieces.count] = end;
    if (pieces.count < Pieces::kMostSegments && &segment != &op.segments.back()) continue;
    launch(stream, end - pieces.first_pieces[0], kernel);
    pieces = {.first_pieces = {end}};
  }
}

// For LARS, sums the squares of the weights and of the gradients in each piece.
struct SumSquares {
  static constexpr int kPhases = 2;
  struct Shared {
    float squares[2][kThreads];
  };

  DEVICE void operator()(int phase, Thread thread, Shared& shared) const {
    const Pieces::Piece piece = pieces.of(thread.block);
    if (phase == 1) {
      if (thread.index < 2) squares[2 * piece.number + thread.index] = block_sum(shared.squares[thread.index]);
      return;
    }
    const float unscale = 1 / *loss_scale;
    float of_weights = 0, of_gradients = 0;
    for (int64_t i = piece.begin + thread.index; i < piece.end; i += kThreads) {
      const float gradient = gradients[i] * unscale;
      of_weights += weights[i] * weights[i];
      of_gradients += gradient * gradient;
    }
    shared.squares[0][thread.index] = of_weights;
    shared.squares[1][thread.index] = of_gradients;
  }

  const float* weights;
  const float* gradients;
  const float* loss_scale;
  float* squares;
  Pieces pieces{};
};

struct UpdatePiece {
  static constexpr int kPhases = 4;
  static constexpr int kTurns = 4;  // Elements whose loads are under way at once.
  struct Shared {
    float squares[2][kThreads];
    float rate;
  };

  DEVICE void operator()(int phase, Thread thread, Shared& shared) const {
    const Pieces::Piece piece = pieces.of(thread.block);
    const Segment& segment = pieces.segments[piece.segment];
    const bool has_trust = optimizer.rule == Optimizer::Rule::kLars && segment.is_kernel;
    if (phase == 0 && has_trust) {
      UNROLL for (int s = 0; s < 2; ++s) {
        float sum = 0;
        for (int64_t other = pieces.first_pieces[piece.segment] + thread.index;
             other < pieces.first_pieces[piece.segment + 1]; other += kThreads)
          sum += squares[2 * other + s];
        shared.squares[s][thread.index] = sum;
      }
    } else if (phase == 1 && thread.index == 0) {
      shared.rate =
          rates[segment.rate] * (has_trust ? optimizer.trust(block_sum(shared.squares[0]), block_sum(shared.squares[1]))
                                 : optimizer.rule == Optimizer::Rule::kAdam ? optimizer.bias_correction(*updates)
                                                                            : 1);
    } else if (phase == 2) {
      shared.squares[0][thread.index] = update(piece, thread.index, segment, shared.rate);
    } else if (phase == 3 && thread.index == 0) {
      decayed_squares[piece.number] = segment.decayed ? block_sum(shared.squares[0]) : 0;
    }
  }

  // Returns the sum of the squares of the weights before the update.
  DEVICE float update(const Pieces::Piece& piece, int thread, const Segment& segment, float own_rate) const {
    const bool skips = finite != nullptr && *finite == 0;
    const float unscale = 1 / *loss_scale;
    const Clamp clip{-optimizer.clip, optimizer.clip};
    const bool decayed = segment.decayed;
    const float shrinks = segment.is_kernel ? rates[segment.rate] * optimizer.decoupled_decay : 0;
    float sum = 0;
    for (int64_t first = piece.begin + thread; first < piece.end; first += kTurns * kThreads) {
      float w[kTurns] = {}, g[kTurns] = {}, state[kTurns][2] = {};
      UNROLL for (int turn = 0; turn < kTurns; ++turn) {
        const int64_t i = first + turn * kThreads;
        if (i >= piece.end) continue;
        w[turn] = weights[i];
        g[turn] = gradients[i];
        if (slot_count > 0) state[turn][0] = slots[i];
        if (slot_count > 1) state[turn][1] = slots[size + i];
      }
      UNROLL for (int turn = 0; turn < kTurns; ++turn) {
        const int64_t i = first + turn * kThreads;
        sum += w[turn] * w[turn];
        if (i >= piece.end || skips) continue;
        const float gradient = clip(g[turn] * unscale + (decayed ? optimizer.weight_decay * w[turn] : 0));
        const float kept = shrinks == 0 ? w[turn] : w[turn] - shrinks * w[turn];
        new_weights[i] = kept - optimizer.step(own_rate, gradient, state[turn][0], state[turn][1]);
        if (slot_count > 0) new_slots[i] = state[turn][0];
        if (slot_count > 1) new_slots[size + i] = state[turn][1];
      }
    }
    return sum;
  }

  Optimizer optimizer;
  int64_t slot_count;
  int64_t size;  // The size of one arena.
  const float* weights;
  const float* gradients;
  const float* slots;
  const float* rates;
  const int64_t* updates;
  const float* loss_scale;
  const int32_t* finite;
  const float* squares;
  float* new_weights;
  float* new_slots;
  float* decayed_squares;
  Pieces pieces{};
};

}  // namespace

int64_t scratch_bytes(const ApplyGradients& op, const OpSignature& /*signature*/) {
  return 3 * count_pieces(op) * sizeof(float);
}

// LARS first takes the norms of the weights and gradients.
int64_t repeated_bytes(const ApplyGradients& op, const OpSignature& signature) {
  return op.optimizer.rule == Optimizer::Rule::kLars ? 2 * signature[op.kWeights].bytes() : 0;
}

void run(const ApplyGradients& op, const Call& call) {
  const auto& [signature, io, stream] = call;
  const int64_t pieces = count_pieces(op);
  auto *decayed_squares = static_cast<float*>(io.scratch), *squares = decayed_squares + pieces;
  const auto *weights = io.get<float>(op.kWeights), *gradients = io.get<float>(op.kGradients);
  const auto* loss_scale = io.get<float>(op.kLossScale);
  const auto* updates = io.get<int64_t>(op.kUpdates);
  const auto* finite = io.find<int32_t>(op.kFinite);

  if (op.optimizer.rule == Optimizer::Rule::kLars)
    launch_on_pieces(stream, op, SumSquares{weights, gradients, loss_scale, squares});
  launch_on_pieces(stream, op,
                   UpdatePiece{.optimizer = op.optimizer,
                               .slot_count = signature[op.kSlots].shape[0],
                               .size = signature[op.kWeights].elements(),
                               .weights = weights,
                               .gradients = gradients,
                               .slots = io.get<float>(op.kSlots),
                               .rates = io.get<float>(op.kRate),
                               .updates = updates,
                               .loss_scale = loss_scale,
                               .finite = finite,
                               .squares = squares,
                               .new_weights = io.get<float>(op.kNewWeights),
                               .new_slots = io.get<float>(op.kNewSlots),
                               .decayed_squares = decayed_squares});

  const double weight_decay = op.optimizer.weight_decay;
  auto* l2_loss = io.get<float>(op.kL2Loss);
  auto* new_updates = io.get<int64_t>(op.kNewUpdates);
  add_up<1>(stream, decayed_squares, pieces, 1, [=] ON_DEVICE(int64_t, const double* sums) {
    *l2_loss = weight_decay * sums[0] / 2;
    if (finite == nullptr || *finite != 0) *new_updates = *updates + 1;
  });
}

void run(const AllFinite& op, const Call& call) {
  const Elements x = elements_of(call, op.kX);
  auto* finite = call.io.get<int32_t>(op.kFinite);
  for_each(call.stream, 1, [=] ON_DEVICE(int64_t) { *finite = 1; });
  for_each(call.stream, call.signature[op.kX].elements(), [=] ON_DEVICE(int64_t i) {
    if (!std::isfinite(x[i])) *finite = 0;  // The race is harmless, as all threads write the same value.
  });
}

void run(const UpdateLossScale& op, const Call& call) {
  const auto* scale = call.io.get<float>(op.kScale);
  const auto* good_steps = call.io.get<int64_t>(op.kGoodSteps);
  const auto* finite = call.io.get<int32_t>(op.kFinite);
  auto* new_scale = call.io.get<float>(op.kNewScale);
  auto* new_good_steps = call.io.get<int64_t>(op.kNewGoodSteps);
  for_each(call.stream, 1, [=] ON_DEVICE(int64_t) {
    const bool grows = *finite != 0 && *good_steps >= op.interval;
    *new_scale = *finite == 0 ? *scale / 2 : grows ? *scale * 2 : *scale;
    *new_good_steps = *finite != 0 && !grows ? *good_steps + 1 : 0;
  });
}

}  // namespace cnnbench::cuda
