#include "backend/cuda/kernels/batch_norm.h"

// Sweeps that keep the pictures apart: squeeze-and-excite, and the global average pool.
namespace cnnbench::cuda {
namespace {

// A tensor with one row for each picture.
struct PictureRows {
  DEVICE float at(int picture, int c) const { return values[picture * channels + c]; }

  Elements values;
  int64_t channels;
};

template <class Name>
PictureRows rows_of(const Call& call, Name operand) {
  return {elements_of(call, operand), call.signature[operand].channels()};
}

// Returns x, with a picture for each row of `rows`.
template <class Name>
Swept pictures_of(const OpSignature& signature, In x, Name rows) {
  return {signature[x], signature[rows].rows()};
}

// x -> x * scale
struct ScalePicture {
  static constexpr int kInputs = 1, kSums = 0;
  static constexpr bool kWrites = true;

  DEVICE float channel(int c, int picture) const { return scale.at(picture, c); }
  DEVICE float operator()(float factor, const float* in, float* /*sums*/) const { return in[0] * factor; }

  PictureRows scale;
};

// Fills each picture with a share of its row.
struct FillPicture {
  static constexpr int kInputs = 0, kSums = 0;
  static constexpr bool kWrites = true;

  DEVICE float channel(int c, int picture) const { return rows.at(picture, c) * share; }
  DEVICE float operator()(float value, const float* /*in*/, float* /*sums*/) const { return value; }

  PictureRows rows;
  float share;
};

// Sums one input, or the product of two.
template <int kCount>
struct SumProduct {
  static constexpr int kInputs = kCount, kSums = 1;
  static constexpr bool kWrites = false;

  DEVICE int channel(int /*c*/) const { return 0; }
  DEVICE float operator()(int /*channel*/, const float* in, float* sums) const {
    sums[0] += kCount == 2 ? in[0] * in[kCount - 1] : in[0];
    return 0;
  }
};

// It picks the function at run time, so that the fused sweeps are compiled only once.
struct AnyActivation {
  explicit AnyActivation(Activation activation)
      : clamps(is_clamp(activation)), clamp(clamps ? clamp_of(activation) : Clamp()), curved{activation} {}

  DEVICE float operator()(float x) const { return clamps ? clamp(x) : curved(x); }
  DEVICE float gradient(float dy, float x) const { return clamps ? clamp.gradient(dy, x) : curved.gradient(dy, x); }

  bool clamps;
  Clamp clamp;
  Curved curved;
};

// Applies a batch norm and its activation to the first input of a Body.
template <class Body>
struct AfterNorm {
  static constexpr int kInputs = Body::kInputs, kSums = Body::kSums;
  static constexpr bool kWrites = Body::kWrites;
  struct Channel {
    Affine affine;
    decltype(channel_of(std::declval<Body>(), 0, 0)) own;
  };

  DEVICE Channel channel(int c, int picture) const { return {Affine::of(norm, c), channel_of(body, c, picture)}; }
  DEVICE float operator()(const Channel& c, const float* in, float* sums) const {
    const float changed[] = {function(c.affine(in[0])), in[kInputs - 1]};
    return body(c.own, changed, sums);
  }

  Norm norm;
  AnyActivation function;
  Body body;
};

template <class O, class Body>
AfterNorm<Body> after_norm(const O& op, const Call& call, const Body& body) {
  return {norm_of(op, call.io, op.norm.epsilon), AnyActivation(op.norm.activation), body};
}

// Gives dy * scale + dmean * share in place of dy to a Body that reads x and dy.
template <class Body>
struct BeforeGate {
  static constexpr int kInputs = 2, kSums = Body::kSums;
  static constexpr bool kWrites = Body::kWrites;
  struct Channel {
    float scale;
    float offset;
    decltype(std::declval<Body>().channel(0)) own;
  };

  DEVICE Channel channel(int c, int picture) const {
    return {scale.at(picture, c), dmean.at(picture, c) * share, body.channel(c)};
  }
  DEVICE float operator()(const Channel& c, const float* in, float* sums) const {
    const float changed[] = {in[0], fmaf(in[1], c.scale, c.offset)};
    return body(c.own, changed, sums);
  }

  PictureRows scale;
  PictureRows dmean;
  float share;
  Body body;
};

struct StoreScaled {
  DEVICE void operator()(int64_t i, const double* sums) const { result.set(i, sums[0] * factor); }

  Elements result;
  double factor;
};

// Writes the Body's sum over each picture, times `factor`, to the op's only output.
template <class Body>
void sum_each_picture(const Call& call, const Swept& swept, const Body& body, const SweepInputs<Body>& inputs,
                      double factor = 1) {
  const int64_t parts = sweep(call.stream, swept, body, inputs, nullptr, call.io.scratch);
  add_up<1>(call.stream, call.io.scratch, parts / swept.pictures, swept.pictures * swept.channels,
            StoreScaled{elements_of(call, Out{0}), factor});
}

}  // namespace

int64_t scratch_bytes(const AveragePool& op, const OpSignature& signature) {
  return op.window.is_global() ? sweep_scratch_bytes(pictures_of(signature, op.kX, op.kY), 1) : 0;
}

void average_each_picture(const AveragePool& op, const Call& call) {
  const Swept swept = pictures_of(call.signature, op.kX, op.kY);
  sum_each_picture(call, swept, SumProduct<1>{}, {call.io[op.kX]}, 1.0 / swept.rows);
}

void spread_over_each_picture(const AveragePoolGrad& op, const Call& call) {
  const Swept swept(call.signature[op.kDx], op.window.batch);
  sweep(call.stream, swept, FillPicture{rows_of(call, op.kDy), 1.0F / swept.rows}, {}, call.io[op.kDx]);
}

void run(const ScaleChannels& op, const Call& call) {
  sweep(call.stream, pictures_of(call.signature, op.kX, op.kScale), ScalePicture{rows_of(call, op.kScale)},
        {call.io[op.kX]}, call.io[op.kY]);
}

int64_t scratch_bytes(const ScaleGrad& op, const OpSignature& signature) {
  return sweep_scratch_bytes(pictures_of(signature, op.kX, op.kDscale), 1);
}

void run(const ScaleGrad& op, const Call& call) {
  sum_each_picture(call, pictures_of(call.signature, op.kX, op.kDscale), SumProduct<2>{},
                   {call.io[op.kX], call.io[op.kDy]});
}

int64_t scratch_bytes(const FusedSqueeze& op, const OpSignature& signature) {
  return sweep_scratch_bytes(pictures_of(signature, op.kX, op.kY), 1);
}

void run(const FusedSqueeze& op, const Call& call) {
  const Swept swept = pictures_of(call.signature, op.kX, op.kY);
  sum_each_picture(call, swept, after_norm(op, call, SumProduct<1>{}), {call.io[op.kX]}, 1.0 / swept.rows);
}

void run(const FusedExcite& op, const Call& call) {
  sweep(call.stream, pictures_of(call.signature, op.kX, op.kScale),
        after_norm(op, call, ScalePicture{rows_of(call, op.kScale)}), {call.io[op.kX]}, call.io[op.kY]);
}

int64_t scratch_bytes(const FusedGateGrad& op, const OpSignature& signature) {
  return sweep_scratch_bytes(pictures_of(signature, op.kX, op.kDscale), 1);
}

void run(const FusedGateGrad& op, const Call& call) {
  sum_each_picture(call, pictures_of(call.signature, op.kX, op.kDscale), after_norm(op, call, SumProduct<2>{}),
                   {call.io[op.kX], call.io[op.kDy]});
}

int64_t scratch_bytes(const FusedExciteGrad& op, const OpSignature& signature) {
  return sweep_scratch_bytes(pictures_of(signature, op.kX, op.kScale), 2);
}

int64_t repeated_bytes(const FusedExciteGrad& op, const OpSignature& signature) { return 2 * signature[op.kX].bytes(); }

void run(const FusedExciteGrad& op, const Call& call) {
  const Operands& io = call.io;
  const Swept swept = pictures_of(call.signature, op.kX, op.kScale);
  const Norm norm = norm_of(op, io, op.norm.epsilon);
  const AnyActivation function(op.norm.activation);
  auto *dgamma = io.get<float>(op.kDgamma), *dbeta = io.get<float>(op.kDbeta);
  const auto sweep_gated = [&]<class Body>(const Body& body) {
    const BeforeGate<Body> gated{rows_of(call, op.kScale), rows_of(call, op.kDmean), 1.0F / swept.rows, body};
    return sweep(call.stream, swept, gated, {io[op.kX], io[op.kDy]}, io[op.kDx], io.scratch);
  };
  const int64_t parts = sweep_gated(SumGradients<AnyActivation>{norm, function});
  add_up_gradients(call.stream, io.scratch, parts, swept.channels, norm, dgamma, dbeta);
  sweep_gated(
      InputGradient<AnyActivation>{norm, function, dgamma, dbeta, static_cast<float>(swept.pictures * swept.rows)});
}

}  // namespace cnnbench::cuda
