#include <algorithm>
#include <cmath>

#include "backend/cuda/kernels/elements.h"

// A block takes one piece of one tensor in the flat arenas.
namespace cnnbench::cuda {
namespace {

constexpr int64_t kPiece = 8192;  // Elements.

// The tensors of one launch. They travel as its argument, of which there may be 4 KiB.
struct Pieces {
  static constexpr int kMostSegments = 100;
  struct Piece {
    int segment;
    int64_t number;  // Among the pieces of all launches.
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
  int64_t first_pieces[kMostSegments + 1] = {};  // And the end of the last segment's.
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

// For LARS: of the weights and of the gradients of each piece.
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

// The change of one weight. `m` and `v` are its first and second slot.
DEVICE float step_for(const Optimizer& o, float rate, float g, float& m, float& v) {
  switch (o.rule) {
    case Optimizer::Rule::kMomentum:
      m = o.momentum * m + g;
      return rate * (o.nesterov ? g + o.momentum * m : m);
    case Optimizer::Rule::kRmsProp:
      v = o.decay * v + (1 - o.decay) * g * g;
      return m = o.momentum * m + rate * g / sqrtf(v + o.epsilon);
    case Optimizer::Rule::kAdam:
      m = o.momentum * m + (1 - o.momentum) * g;
      v = o.decay * v + (1 - o.decay) * g * g;
      return rate * m / (sqrtf(v) + o.epsilon);
    case Optimizer::Rule::kLars:
      return m = o.momentum * m + rate * g;
    case Optimizer::Rule::kSgd:
      break;
  }
  return rate * g;
}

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
    const bool has_trust = optimizer.rule == Optimizer::Rule::kLars && segment.has_trust;
    if (phase == 0 && has_trust) {
      UNROLL for (int s = 0; s < 2; ++s) {
        float sum = 0;
        for (int64_t other = pieces.first_pieces[piece.segment] + thread.index;
             other < pieces.first_pieces[piece.segment + 1]; other += kThreads)
          sum += squares[2 * other + s];
        shared.squares[s][thread.index] = sum;
      }
    } else if (phase == 1 && thread.index == 0) {
      shared.rate = *rate * (has_trust ? optimizer.trust(block_sum(shared.squares[0]), block_sum(shared.squares[1]))
                             : optimizer.rule == Optimizer::Rule::kAdam ? optimizer.start_up_factor(*updates)
                                                                        : 1);
    } else if (phase == 2) {
      shared.squares[0][thread.index] = update(piece, thread.index, segment.decayed, shared.rate);
    } else if (phase == 3 && thread.index == 0) {
      decayed_squares[piece.number] = segment.decayed ? block_sum(shared.squares[0]) : 0;
    }
  }

  // Returns the sum of the squares of the weights before it.
  DEVICE float update(const Pieces::Piece& piece, int thread, bool decayed, float own_rate) const {
    const bool skips = finite != nullptr && *finite == 0;
    const float unscale = 1 / *loss_scale;
    const Clamp clip(-optimizer.clip, optimizer.clip);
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
        const float gradient = activate(clip, g[turn] * unscale + (decayed ? optimizer.weight_decay * w[turn] : 0));
        new_weights[i] = w[turn] - step_for(optimizer, own_rate, gradient, state[turn][0], state[turn][1]);
        if (slot_count > 0) new_slots[i] = state[turn][0];
        if (slot_count > 1) new_slots[size + i] = state[turn][1];
      }
    }
    return sum;
  }

  Optimizer optimizer;
  int64_t slot_count;
  int64_t size;  // Of an arena.
  const float* weights;
  const float* gradients;
  const float* slots;
  const float* rate;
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

int64_t scratch_bytes(const ApplyGradients& op, const Region& /*region*/) {
  return 3 * count_pieces(op) * sizeof(float);
}

void run(const ApplyGradients& op, const Call& call) {
  using Port = ApplyGradients;
  const auto& [region, io, stream] = call;
  const int64_t pieces = count_pieces(op);
  auto *decayed_squares = static_cast<float*>(io.scratch), *squares = decayed_squares + pieces;
  const auto *weights = io.input<float>(Port::kWeights), *gradients = io.input<float>(Port::kGradients);
  const auto* loss_scale = io.input<float>(Port::kLossScale);
  const auto* updates = io.input<int64_t>(Port::kUpdates);
  const auto* finite = io.input<int32_t>(Port::kFinite);

  if (op.optimizer.rule == Optimizer::Rule::kLars)
    launch_on_pieces(stream, op, SumSquares{weights, gradients, loss_scale, squares});
  launch_on_pieces(stream, op,
                   UpdatePiece{.optimizer = op.optimizer,
                               .slot_count = region.inputs[Port::kSlots].shape[0],
                               .size = region.inputs[Port::kWeights].elements(),
                               .weights = weights,
                               .gradients = gradients,
                               .slots = io.input<float>(Port::kSlots),
                               .rate = io.input<float>(Port::kRate),
                               .updates = updates,
                               .loss_scale = loss_scale,
                               .finite = finite,
                               .squares = squares,
                               .new_weights = io.output<float>(Port::kNewWeights),
                               .new_slots = io.output<float>(Port::kNewSlots),
                               .decayed_squares = decayed_squares});

  const double weight_decay = op.optimizer.weight_decay;
  auto* l2_loss = io.output<float>(Port::kL2Loss);
  auto* new_updates = io.output<int64_t>(Port::kNewUpdates);
  add_up<1>(stream, decayed_squares, pieces, 1, [=] ON_DEVICE(int64_t, const double* sums) {
    *l2_loss = weight_decay * sums[0] / 2;
    if (finite == nullptr || *finite != 0) *new_updates = *updates + 1;
  });
}

void run(const AllFinite& /*op*/, const Call& call) {
  const Elements x = input_elements(call, 0);
  auto* finite = call.io.output<int32_t>(0);
  for_each(call.stream, 1, [=] ON_DEVICE(int64_t) { *finite = 1; });
  for_each(call.stream, call.region.inputs[0].elements(), [=] ON_DEVICE(int64_t i) {
    if (!std::isfinite(x[i])) *finite = 0;  // Whichever threads write, they write the same.
  });
}

void run(const UpdateLossScale& op, const Call& call) {
  const auto* scale = call.io.input<float>(0);
  const auto* good_steps = call.io.input<int64_t>(1);
  const auto* finite = call.io.input<int32_t>(2);
  auto* new_scale = call.io.output<float>(0);
  auto* new_good_steps = call.io.output<int64_t>(1);
  for_each(call.stream, 1, [=] ON_DEVICE(int64_t) {
    const bool grows = *finite != 0 && *good_steps >= op.interval;
    *new_scale = *finite == 0 ? *scale / 2 : grows ? *scale * 2 : *scale;
    *new_good_steps = *finite != 0 && !grows ? *good_steps + 1 : 0;
  });
}

}  // namespace cnnbench::cuda
