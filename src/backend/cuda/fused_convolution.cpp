#include "backend/cuda/convolution.h"
#include "graph/memory_plan.h"

// Each graph here has exactly the form that one of cuDNN's precompiled fusion engines recognises.
namespace cnnbench::cuda {
namespace {

bool can_fuse(const ConvolutionShape& shape, const OpSignature& signature, const std::optional<InputNorm>& norm) {
  return signature.inputs.front().dtype == DType::kF16 && shape.groups == 1 && !shape.dense && shape.inputs % 8 == 0 &&
         shape.outputs % 8 == 0 && (!norm || norm->activation == Activation::kRelu);
}

// A few vectors with a value for each input channel, and after them the engine's work space.
class FusionScratch {
 public:
  static constexpr int kVectors = 4;

  explicit FusionScratch(const ConvolutionShape& shape) : stride_(round_up(shape.inputs * sizeof(float), kAlignment)) {}

  int64_t vector_bytes() const { return kVectors * stride_; }
  void* vector(const Operands& io, int index) const { return static_cast<std::byte*>(io.scratch) + index * stride_; }
  void* workspace(const Operands& io) const { return vector(io, kVectors); }

 private:
  int64_t stride_;
};

using BindFusion = std::function<Task(const Engine&, const FusionScratch&, const Operands&)>;

std::vector<Candidate> fusion_candidates(Pass pass, const ConvolutionShape& shape, const Library& library,
                                         const std::function<void(Operations&)>& describe, const BindFusion& bind) {
  const Packing packing = plain_packing(shape, DType::kF16);
  const FusionScratch scratch(shape);
  const auto operations = [=] {
    Operations result(packing);
    describe(result);
    return result;
  };
  return candidates_by_engine(library, "cuDNN chain", operations, [=](const Engine& engine) {
    Kernel kernel = kernel_for_pass(pass, packing, engine);
    kernel.name += ", chained";
    kernel.scratch_bytes += scratch.vector_bytes();
    kernel.bind = [=](const Operands& io) { return bind(engine, scratch, io); };
    return kernel;
  });
}

// Declares x, scale and shift, and returns relu(x * scale + shift).
Descriptor normalised_input(Operations& operations) {
  const Shape shape = operations.input_shape();
  const Descriptor x = operations.operand(shape);
  const Descriptor scale = operations.vector(DType::kF16, shape.back());
  const Descriptor shift = operations.vector(DType::kF16, shape.back());
  const Descriptor scaled = operations.multiply(x, scale, operations.between(shape, DType::kF16));
  const Descriptor shifted = operations.add(scaled, shift, operations.between(shape, DType::kF16));
  return operations.relu(shifted, operations.between(shape, DType::kF16));
}

// For operations that start with normalised_input. `others` are the addresses of the operands that follow.
template <class O>
Task bind_normalised(const O& op, float epsilon, const Engine& engine, const FusionScratch& scratch, const Operands& io,
                     const std::vector<void*>& others) {
  void *scale = scratch.vector(io, 0), *shift = scratch.vector(io, 1);
  std::vector<void*> addresses{io[op.kX], scale, shift};
  addresses.insert(addresses.end(), others.begin(), others.end());
  return
      [=, norm = norm_of(op, io, epsilon), convolve = engine.bind(addresses, scratch.workspace(io))](Stream& stream) {
        write_scale_and_shift(norm, op.shape.inputs, scale, shift, stream);
        convolve(stream);
      };
}

void describe_input_gradient(Operations& operations) {
  const Shape shape = operations.input_shape();
  const auto vector = [&] { return operations.vector(DType::kF32, shape.back()); };
  const auto between = [&] { return operations.between(shape); };
  const Descriptor dy = operations.operand(operations.output_shape());
  const Descriptor filter = operations.operand(operations.filter_shape());
  const Descriptor x = operations.operand(shape);
  const Descriptor gamma = vector(), beta = vector(), mean = vector(), inverse_deviation = vector();
  const Descriptor dz = operations.operand(shape);

  const Descriptor dnormal = between();
  operations.convolve(Pass::kInputGradient, dnormal, filter, dy);
  const Descriptor centred = operations.add(x, mean, between(), -1);
  const Descriptor normal = operations.multiply(centred, inverse_deviation, between());
  const Descriptor scaled = operations.multiply(normal, gamma, between());
  operations.relu_gradient(dnormal, operations.add(scaled, beta, between()), dz);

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

}  // namespace

std::vector<Candidate> candidates_for(const FusedConvolution& op, const OpSignature& signature,
                                      const Library& library) {
  if (!can_fuse(op.shape, signature, op.norm)) return {};
  const auto describe = [op](Operations& operations) {
    const Descriptor x = op.norm ? normalised_input(operations) : operations.operand(operations.input_shape());
    const Descriptor filter = operations.operand(operations.filter_shape());
    const Descriptor y = operations.operand(operations.output_shape());
    const Descriptor sums = operations.vector(DType::kF32, op.shape.outputs);
    const Descriptor squares = operations.vector(DType::kF32, op.shape.outputs);
    operations.convolve(Pass::kForward, x, filter, y);
    operations.append(Descriptor(CUDNN_BACKEND_OPERATION_GEN_STATS_DESCRIPTOR)
                          .set(CUDNN_ATTR_OPERATION_GENSTATS_MODE, CUDNN_GENSTATS_SUM_SQSUM)
                          .set(CUDNN_ATTR_OPERATION_GENSTATS_MATH_PREC, CUDNN_DATA_FLOAT)
                          .set(CUDNN_ATTR_OPERATION_GENSTATS_XDESC, y)
                          .set(CUDNN_ATTR_OPERATION_GENSTATS_SUMDESC, sums)
                          .set(CUDNN_ATTR_OPERATION_GENSTATS_SQSUMDESC, squares));
  };
  const auto bind = [op, type = signature[op.kY]](const Engine& engine, const FusionScratch& scratch,
                                                  const Operands& io) {
    std::vector<void*> addresses{io[op.kFilter], io[op.kY], io[op.kMeanOfY], io[op.kVarianceOfY]};
    if (!op.norm) addresses.insert(addresses.begin(), io[op.kX]);
    const Task convolve = op.norm ? bind_normalised(op, op.norm->epsilon, engine, scratch, io, addresses)
                                  : engine.bind(addresses, scratch.workspace(io));
    return [=](Stream& stream) {
      convolve(stream);
      finish_statistics(type, io.get<float>(op.kMeanOfY), io.get<float>(op.kVarianceOfY), stream);
    };
  };
  return fusion_candidates(Pass::kForward, op.shape, library, describe, bind);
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
  return fusion_candidates(Pass::kFilterGradient, op.shape, library, describe, bind);
}

// The engine writes dz into the memory of dx. It also always writes three coefficients for the pass that turns dz into
// dx. We use our own, which cancel more accurately.
std::vector<Candidate> candidates_for(const FusedGradInput& op, const OpSignature& signature, const Library& library) {
  if (op.residual || !can_fuse(op.shape, signature, op.norm)) return {};
  const auto bind = [op, signature](const Engine& engine, const FusionScratch& scratch, const Operands& io) {
    const Norm norm = norm_of(op, io, op.norm.epsilon);
    auto* inverse_deviation = static_cast<float*>(scratch.vector(io, 0));
    std::vector<void*> addresses{io[op.kDy],   io[op.kFilter],    io[op.kX],  io[op.kGamma],  io[op.kBeta],
                                 io[op.kMean], inverse_deviation, io[op.kDx], io[op.kDgamma], io[op.kDbeta]};
    for (const int coefficient : {1, 2, 3}) addresses.push_back(scratch.vector(io, coefficient));
    return [=, convolve = engine.bind(addresses, scratch.workspace(io))](Stream& stream) {
      write_inverse_deviation(norm, op.shape.inputs, inverse_deviation, stream);
      convolve(stream);
      finish_norm_gradient(op, {signature, io, stream});
    };
  };
  return fusion_candidates(Pass::kInputGradient, op.shape, library, describe_input_gradient, bind);
}

}  // namespace cnnbench::cuda
