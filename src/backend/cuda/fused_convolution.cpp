#include "backend/cuda/convolution.h"
#include "graph/memory_plan.h"

// Each graph here has exactly the form that one of cuDNN's precompiled fusion engines recognises.
namespace cnnbench::cuda {
namespace {

bool can_fuse(const Packing& packing, const OpSignature& signature, const std::optional<InputNorm>& norm) {
  const ConvolutionShape& shape = packing.shape;
  return signature.inputs.front().dtype == DType::kF16 && shape.groups == 1 && packing.channels % 8 == 0 &&
         shape.outputs % 8 == 0 && (!norm || norm->activation == Activation::kRelu);
}

bool can_fuse(const ConvolutionShape& shape, const OpSignature& signature, const std::optional<InputNorm>& norm) {
  return !shape.dense && can_fuse(plain_packing(shape, DType::kF16), signature, norm);
}

// A few vectors with a value for each input channel, and after them the engine's work space.
class FusionScratch {
 public:
  static constexpr int kVectors = 6;

  explicit FusionScratch(const ConvolutionShape& shape) : stride_(round_up(shape.inputs * sizeof(float), kAlignment)) {}

  int64_t vector_bytes() const { return kVectors * stride_; }
  void* vector(const Operands& io, int index) const { return static_cast<std::byte*>(io.scratch) + index * stride_; }
  void* workspace(const Operands& io) const { return vector(io, kVectors); }

 private:
  int64_t stride_;
};

struct Fusion {
  Pass pass;
  Packing packing;
  std::function<void(Operations&)> describe;
  std::function<Task(const Engine&, const FusionScratch&, const Operands&)> bind;
  In filter = Convolution::kFilter;
  // What our kernels after the engine need. They reuse its scratch space.
  int64_t later_scratch_bytes = 0;
  int64_t later_moved_bytes = 0;
};

std::vector<Candidate> fusion_candidates(const Fusion& fusion, const Library& library) {
  const FusionScratch scratch(fusion.packing.shape);
  const auto operations = [=] {
    Operations result(fusion.packing);
    fusion.describe(result);
    return result;
  };
  return candidates_by_engine(library, "cuDNN chain", operations, [=](const Engine& engine) {
    Kernel kernel = kernel_for_pass(fusion.pass, fusion.packing, engine, fusion.filter);
    kernel.name += ", chained";
    kernel.scratch_bytes = std::max(kernel.scratch_bytes + scratch.vector_bytes(), fusion.later_scratch_bytes);
    kernel.extra_bytes += fusion.later_moved_bytes;
    kernel.keeps_inputs = true;  // cuDNN does not promise that these engines work in place.
    kernel.bind = [=](const Operands& io) { return fusion.bind(engine, scratch, io); };
    return kernel;
  });
}

// Declares x, scale and shift, and returns x * scale + shift.
Descriptor scaled_input(Operations& operations) {
  const Shape shape = operations.input_shape();
  const Descriptor x = operations.operand(shape);
  const Descriptor scale = operations.vector(DType::kF16, shape.back());
  const Descriptor shift = operations.vector(DType::kF16, shape.back());
  const Descriptor scaled = operations.multiply(x, scale, operations.between(shape, DType::kF16));
  return operations.add(scaled, shift, operations.between(shape, DType::kF16));
}

Descriptor normalised_input(Operations& operations) {
  const Descriptor shifted = scaled_input(operations);
  return operations.relu(shifted, operations.between(operations.input_shape(), DType::kF16));
}

// Declares the filter, y, and the sums and sums of squares of y.
void convolve_with_statistics(Operations& operations, const Descriptor& x) {
  const Shape shape = operations.output_shape();
  const Descriptor filter = operations.operand(operations.filter_shape());
  const Descriptor y = operations.operand(shape);
  const Descriptor sums = operations.vector(DType::kF32, shape.back());
  const Descriptor squares = operations.vector(DType::kF32, shape.back());
  operations.convolve(Pass::kForward, x, filter, y);
  operations.append(Descriptor(CUDNN_BACKEND_OPERATION_GEN_STATS_DESCRIPTOR)
                        .set(CUDNN_ATTR_OPERATION_GENSTATS_MODE, CUDNN_GENSTATS_SUM_SQSUM)
                        .set(CUDNN_ATTR_OPERATION_GENSTATS_MATH_PREC, CUDNN_DATA_FLOAT)
                        .set(CUDNN_ATTR_OPERATION_GENSTATS_XDESC, y)
                        .set(CUDNN_ATTR_OPERATION_GENSTATS_SUMDESC, sums)
                        .set(CUDNN_ATTR_OPERATION_GENSTATS_SQSUMDESC, squares));
}

template <class O>
Task bind_statistics(const O& op, const OpSignature& signature, const Operands& io) {
  return std::bind_front(finish_statistics, signature[op.kY], io.get<float>(op.kMeanOfY),
                         io.get<float>(op.kVarianceOfY));
}

// For operations that start with normalised_input. `others` are the addresses of the operands that follow.
template <class O>
Task bind_normalised(const O& op, float epsilon, const Engine& engine, const FusionScratch& scratch, const Operands& io,
                     const std::vector<void*>& others) {
  void *scale = scratch.vector(io, 0), *shift = scratch.vector(io, 1);
  std::vector<void*> addresses{io[op.kX], scale, shift};
  addresses.insert(addresses.end(), others.begin(), others.end());
  return in_sequence({std::bind_front(write_scale_and_shift, norm_of(op, io, epsilon), op.shape.inputs, scale, shift),
                      engine.bind(addresses, scratch.workspace(io))});
}

void describe_input_gradient(const FusedGradInput& op, Operations& operations) {
  const Shape shape = operations.input_shape();
  const auto vector = [&] { return operations.vector(DType::kF32, shape.back()); };
  const auto between = [&] { return operations.between(shape); };
  const Descriptor dy = operations.operand(operations.output_shape());
  const Descriptor filter = operations.operand(operations.filter_shape());
  const Descriptor x = operations.operand(shape);
  const Descriptor gamma = vector(), beta = vector(), mean = vector(), inverse_deviation = vector();
  const Descriptor dz = operations.operand(shape);

  Descriptor dnormal = between();
  operations.convolve(Pass::kInputGradient, dnormal, filter, dy);
  const Descriptor centred = operations.add(x, mean, between(), -1);
  const Descriptor normal = operations.multiply(centred, inverse_deviation, between());
  const Descriptor scaled = operations.multiply(normal, gamma, between());
  Descriptor before_relu = operations.add(scaled, beta, between());
  if (op.summed) dnormal = operations.add(dnormal, operations.operand(shape), between());
  if (op.residual) before_relu = operations.add(before_relu, operations.operand(shape), between());
  operations.relu_gradient(dnormal, before_relu, dz);

  Descriptor sums(CUDNN_BACKEND_OPERATION_BN_BWD_WEIGHTS_DESCRIPTOR);
  sums.set(CUDNN_ATTR_OPERATION_BN_BWD_WEIGHTS_MATH_PREC, CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_OPERATION_BN_BWD_WEIGHTS_X_DESC, x)
      .set(CUDNN_ATTR_OPERATION_BN_BWD_WEIGHTS_DY_DESC, dz)
      .set(CUDNN_ATTR_OPERATION_BN_BWD_WEIGHTS_MEAN_DESC, mean)
      .set(CUDNN_ATTR_OPERATION_BN_BWD_WEIGHTS_INVSTD_DESC, inverse_deviation)
      .set(CUDNN_ATTR_OPERATION_BN_BWD_WEIGHTS_BN_SCALE_DESC, gamma);
  for (const auto result :
       {CUDNN_ATTR_OPERATION_BN_BWD_WEIGHTS_DBN_SCALE_DESC, CUDNN_ATTR_OPERATION_BN_BWD_WEIGHTS_DBN_BIAS_DESC,
        CUDNN_ATTR_OPERATION_BN_BWD_WEIGHTS_EQ_DY_SCALE_DESC, CUDNN_ATTR_OPERATION_BN_BWD_WEIGHTS_EQ_X_SCALE_DESC,
        CUDNN_ATTR_OPERATION_BN_BWD_WEIGHTS_EQ_BIAS})
    sums.set(result, vector());
  operations.append(sums);
}

// The engine writes dz, the gradient before the ReLU, and `finish` turns that into dx. The engine also writes three
// coefficients for that pass. We use our own, which cancel more accurately.
//
// The engine computes the ReLU's input again, from x and the residual. We give it y as the residual, with a gamma of 0
// and a beta just below 0. Its mask is then that of the forward pass, and no residual need be kept.
Fusion input_gradient_fusion(const FusedGradInput& op, const std::function<void(const Operands&, Stream&)>& finish) {
  const auto bind = [op, finish](const Engine& engine, const FusionScratch& scratch, const Operands& io) {
    const auto vector = [&](int index) { return static_cast<float*>(scratch.vector(io, index)); };
    const EngineVectors vectors{vector(0), vector(1), vector(2)};
    std::vector<void*> addresses{io[op.kDy],
                                 io[op.kFilter],
                                 io[op.kX],
                                 op.residual ? vectors.gamma : io[op.kGamma],
                                 op.residual ? vectors.beta : io[op.kBeta],
                                 io[op.kMean],
                                 vectors.inverse_deviation,
                                 io[op.residual ? op.kDresidual : op.kDx]};
    if (op.summed) addresses.push_back(io[op.kAddend]);
    if (op.residual) addresses.push_back(io[op.kY]);
    addresses.insert(addresses.end(), {io[op.kDgamma], io[op.kDbeta], vector(3), vector(4), vector(5)});
    return in_sequence(
        {std::bind_front(write_engine_vectors, norm_of(op, io, op.norm.epsilon), op.shape.inputs, vectors),
         engine.bind(addresses, scratch.workspace(io)), std::bind_front(finish, io)});
  };
  return {Pass::kInputGradient, plain_packing(op.shape, DType::kF16), std::bind_front(describe_input_gradient, op),
          bind};
}

}  // namespace

std::vector<Candidate> candidates_for(const FusedConvolution& op, const OpSignature& signature,
                                      const Library& library) {
  const auto describe = [op](Operations& operations) {
    convolve_with_statistics(operations,
                             op.norm ? normalised_input(operations) : operations.operand(operations.input_shape()));
  };
  const auto bind = [op, signature](const Engine& engine, const FusionScratch& scratch, const Operands& io) {
    std::vector<void*> addresses{io[op.kFilter], io[op.kY], io[op.kMeanOfY], io[op.kVarianceOfY]};
    if (!op.norm) addresses.insert(addresses.begin(), io[op.kX]);
    const Task convolve = op.norm ? bind_normalised(op, op.norm->epsilon, engine, scratch, io, addresses)
                                  : engine.bind(addresses, scratch.workspace(io));
    return in_sequence({convolve, bind_statistics(op, signature, io)});
  };
  // Of a picture's packings, cuDNN has such an engine only for the last, which has the most channels.
  const std::vector<NamedPacking> packings = packings_for(op.shape, DType::kF16);
  if (op.shape.dense || packings.empty()) return {};
  const Packing packing = op.norm ? plain_packing(op.shape, DType::kF16) : packings.back().packing;
  if (!can_fuse(packing, signature, op.norm)) return {};
  return fusion_candidates({Pass::kForward, packing, describe, bind}, library);
}

std::vector<Candidate> candidates_for(const ResidualOnLoad& op, const OpSignature& signature, const Library& library) {
  if (!can_fuse(op.shape, signature, std::nullopt)) return {};
  const ResidualNorm norm = op.norm;
  const auto describe = [norm](Operations& operations) {
    const Shape shape = operations.input_shape();
    const Descriptor main = scaled_input(operations);
    const Descriptor shortcut = norm.projects ? scaled_input(operations) : operations.operand(shape);
    const Descriptor sum = operations.add(main, shortcut, operations.between(shape, DType::kF16));
    convolve_with_statistics(operations, operations.relu(sum, operations.operand(shape)));
  };
  const auto bind = [op, norm, signature](const Engine& engine, const FusionScratch& scratch, const Operands& io) {
    const auto vector = [&](int index) { return scratch.vector(io, index); };
    const auto scaling = [&](const auto& names, int first) -> Task {
      return std::bind_front(write_scale_and_shift, norm_of(names, io, norm.epsilon), op.shape.inputs, vector(first),
                             vector(first + 1));
    };
    std::vector<Task> tasks{scaling(norm, 0)};
    std::vector<void*> addresses{io[norm.kX],     vector(0), vector(1),       io[norm.kResidual], io[op.kNormalised],
                                 io[op.filter()], io[op.kY], io[op.kMeanOfY], io[op.kVarianceOfY]};
    if (norm.projects) {
      tasks.push_back(scaling(ResidualNorm::Shortcut(), 2));
      addresses.insert(addresses.begin() + 4, {vector(2), vector(3)});
    }
    tasks.push_back(engine.bind(addresses, scratch.workspace(io)));
    tasks.push_back(bind_statistics(op, signature, io));
    return in_sequence(tasks);
  };
  return fusion_candidates({Pass::kForward, plain_packing(op.shape, DType::kF16), describe, bind, op.filter()},
                           library);
}

std::vector<Candidate> candidates_for(const FusedGradFilter& op, const OpSignature& signature, const Library& library) {
  if (!can_fuse(op.shape, signature, op.norm)) return {};
  const auto describe = [](Operations& operations) {
    const Descriptor x = normalised_input(operations);
    const Descriptor dfilter = operations.operand(operations.filter_shape());
    operations.convolve(Pass::kFilterGradient, x, dfilter, operations.operand(operations.output_shape()));
  };
  const auto bind = [op](const Engine& engine, const FusionScratch& scratch, const Operands& io) {
    return bind_normalised(op, op.norm.epsilon, engine, scratch, io, {io[op.kDfilter], io[op.kDy]});
  };
  return fusion_candidates({Pass::kFilterGradient, plain_packing(op.shape, DType::kF16), describe, bind}, library);
}

std::vector<Candidate> candidates_for(const FusedGradInput& op, const OpSignature& signature, const Library& library) {
  if (op.gives_dfilter || !can_fuse(op.shape, signature, op.norm)) return {};
  Fusion fusion = input_gradient_fusion(
      op, [op, signature](const Operands& io, Stream& stream) { finish_norm_gradient(op, {signature, io, stream}); });
  fusion.later_moved_bytes = repeated_bytes(op, signature);
  return fusion_candidates(fusion, library);
}

std::vector<Candidate> candidates_for(const ProjectionGrad& op, const OpSignature& signature, const Library& library) {
  const auto* inner = std::get_if<FusedGradInput>(&op.inner);
  if (inner == nullptr || !can_fuse(inner->shape, signature, inner->norm)) return {};
  Fusion fusion = input_gradient_fusion(*inner, [op, signature](const Operands& io, Stream& stream) {
    finish_norm_gradient(op, {signature, io, stream});
  });
  fusion.later_scratch_bytes = scratch_bytes(op, signature);
  fusion.later_moved_bytes = repeated_bytes(op, signature);
  return fusion_candidates(fusion, library);
}

}  // namespace cnnbench::cuda
