#include "backend/cuda/convolution.h"

#include <fmt/format.h>

namespace cnnbench::cuda {
namespace {

using Convert = std::function<void(const void* from, void* to, Stream&)>;

Layout lasting_layout(std::string id, const TensorType& type, const char* kernel_name, const Convert& convert) {
  const auto bind = [convert](const Operands& io) -> Task {
    return [convert, from = io[Cast::kX], to = io[Cast::kY]](Stream& stream) { convert(from, to, stream); };
  };
  return {std::move(id), type.bytes(), std::make_shared<Kernel>(Kernel{.name = kernel_name, .bind = bind}), true};
}

Layout packed_layout(const Packing& packing, const Shape& shape, const char* kernel_name,
                     decltype(pack_filter) convert) {
  const TensorType type{packing.dtype, shape};
  return lasting_layout(fmt::format("{} in squares of {}", type, packing.square), type, kernel_name,
                        [=](const void* from, void* to, Stream& stream) { convert(packing, from, to, stream); });
}

// cuDNN's fused engines want the bias in the type of the activations.
Layout bias_layout(const TensorType& bias, DType dtype) {
  const OpSignature cast{Cast{dtype}, {bias}, {{dtype, bias.shape}}};
  return lasting_layout(std::string(name_of(dtype)), cast[Cast::kY], "cast",
                        [=](const void* from, void* to, Stream& stream) {
                          run(cast.as<Cast>(), {cast, {{const_cast<void*>(from)}, {to}}, stream});
                        });
}

struct NamedPacking {
  std::string name;
  Packing packing;
};

// Lists the possible layouts of the input. There is a choice only for a picture, which has few channels.
std::vector<NamedPacking> packings_for(const ConvolutionShape& shape, DType dtype) {
  const Packing plain = plain_packing(shape, dtype);
  if (plain.shape.inputs >= 4 || shape.dense || shape.groups > 1) return {{"cuDNN", plain}};
  std::vector<NamedPacking> packings{{"cuDNN, 4 channels", {shape, dtype, 1, 4}},
                                     {"cuDNN, 8 channels", {shape, dtype, 1, 8}}};
  if (const int64_t stride = shape.window.rows.stride; stride > 1)
    packings.push_back({"cuDNN, squares", {shape, dtype, stride, round_up(stride * stride * shape.inputs, 8)}});
  return packings;
}

// Returns the candidates for an unfused pass. `then` may add work on its result.
std::vector<Candidate> bare_candidates(Pass pass, const NamedPacking& named, const Library& library,
                                       const std::function<Task(const Operands&)>& then = {}) {
  const Packing packing = named.packing;
  const auto describe = [=] {
    Operations operations(packing);
    const Descriptor x = operations.operand(operations.input_shape());
    const Descriptor filter = operations.operand(operations.filter_shape());
    operations.convolve(pass, x, filter, operations.operand(operations.output_shape()));
    return operations;
  };
  return candidates_by_engine(library, named.name, describe, [=](const Engine& engine) {
    Kernel kernel = kernel_for_pass(pass, packing, engine);
    kernel.bind = [=](const Operands& io) -> Task {
      // This order holds for every pass.
      void *first = io.inputs.front(), *second = io.inputs.at(1), *result = io.outputs.front();
      Task convolve = engine.bind(pass == Pass::kForward         ? std::vector{first, second, result}
                                  : pass == Pass::kInputGradient ? std::vector{result, second, first}
                                                                 : std::vector{first, result, second},
                                  io.scratch);
      return then ? in_sequence({convolve, then(io)}) : convolve;
    };
    return kernel;
  });
}

std::vector<Candidate> biased_candidates(const Convolution& op, const OpSignature& signature, const NamedPacking& named,
                                         const Library& library) {
  const Packing packing = named.packing;
  const auto describe = [=] {
    Operations operations(packing);
    const Shape shape = operations.output_shape();
    const Descriptor x = operations.operand(operations.input_shape());
    const Descriptor filter = operations.operand(operations.filter_shape());
    const Descriptor bias = operations.vector(packing.dtype, op.shape.outputs);
    const Descriptor y = operations.operand(shape);
    const Descriptor product = operations.between(shape);
    operations.convolve(Pass::kForward, x, filter, product);
    if (op.activation == Activation::kNone) {
      operations.add(product, bias, y);
    } else {
      operations.relu(operations.add(product, bias, operations.between(shape)), y);
    }
    return operations;
  };
  return candidates_by_engine(library, named.name + ", with bias", describe, [=](const Engine& engine) {
    Kernel kernel = kernel_for_pass(Pass::kForward, packing, engine);
    if (packing.dtype != DType::kF32) kernel.input_layouts[op.kBias] = bias_layout(signature[op.kBias], packing.dtype);
    kernel.bind = [op, engine](const Operands& io) {
      return engine.bind({io[op.kX], io[op.kFilter], io[op.kBias], io[op.kY]}, io.scratch);
    };
    return kernel;
  });
}

void append(std::vector<Candidate>& all, const std::vector<Candidate>& more) {
  all.insert(all.end(), more.begin(), more.end());
}

}  // namespace

Packing plain_packing(const ConvolutionShape& shape, DType dtype) {
  const ConvolutionShape flat = shape.flattened();
  return {flat, dtype, 1, flat.inputs / flat.groups};
}

Kernel kernel_for_pass(Pass pass, const Packing& packing, const Engine& engine) {
  const Operations shapes(packing);
  Kernel kernel{.name = engine.name, .scratch_bytes = engine.workspace_bytes};
  if (shapes.input_shape() != packing.shape.input_shape())
    kernel.input_layouts[Convolution::kX] = packed_layout(packing, shapes.input_shape(), "pack input", pack_input);
  if (pass == Pass::kFilterGradient) {
    kernel.output_layouts[ConvolutionGradFilter::kDfilter] =
        packed_layout(packing, shapes.filter_shape(), "unpack filter", unpack_filter);
    // Only the update needs this result. It is compute-bound, so it overlaps well with the memory-bound batch norms.
    kernel.lane = Lane::kSide;
  } else {
    kernel.input_layouts[Convolution::kFilter] =
        packed_layout(packing, shapes.filter_shape(), "pack filter", pack_filter);
  }
  return kernel;
}

std::vector<Candidate> candidates_for(const Convolution& op, const OpSignature& signature, const Library& library) {
  const TensorType& type = signature[op.kY];
  std::function<Task(const Operands&)> then;
  if (op.bias || op.activation != Activation::kNone) {
    then = [op, type](const Operands& io) -> Task {
      return [=, y = io[op.kY], bias = io.find<float>(op.kBias)](Stream& stream) {
        add_bias_and_activate(type, y, bias, op.activation, stream);
      };
    };
  }
  std::vector<Candidate> all;
  for (const NamedPacking& packing : packings_for(op.shape, type.dtype)) {
    append(all, bare_candidates(Pass::kForward, packing, library, then));
    const bool can_fuse_activation = op.activation == Activation::kNone || op.activation == Activation::kRelu;
    if (op.bias && can_fuse_activation) append(all, biased_candidates(op, signature, packing, library));
  }
  return all;
}

std::vector<Candidate> candidates_for(const ConvolutionGradInput& op, const OpSignature& signature,
                                      const Library& library) {
  return bare_candidates(Pass::kInputGradient, {"cuDNN", plain_packing(op.shape, signature[op.kDy].dtype)}, library);
}

std::vector<Candidate> candidates_for(const ConvolutionGradFilter& op, const OpSignature& signature,
                                      const Library& library) {
  std::vector<Candidate> all;
  for (const NamedPacking& packing : packings_for(op.shape, signature[op.kX].dtype))
    append(all, bare_candidates(Pass::kFilterGradient, packing, library));
  return all;
}

}  // namespace cnnbench::cuda
