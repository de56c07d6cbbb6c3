#include "backend/cuda/convolution.h"

#include <fmt/format.h>

namespace cnnbench::cuda {
namespace {

using Convert = std::function<void(const void* from, void* to, Stream&)>;

Kernel converter(const char* name, const Convert& convert, Lane lane) {
  const auto bind = [convert](const Operands& io) -> Task {
    return [convert, from = io[Cast::kX], to = io[Cast::kY]](Stream& stream) { convert(from, to, stream); };
  };
  return {.name = name, .lane = lane, .bind = bind};
}

Layout packed_layout(const Packing& packing, const Shape& shape, const Kernel& conversion) {
  const TensorType type{packing.dtype, shape};
  return {fmt::format("{} in squares of {}", type, packing.square), type.bytes(), std::make_shared<Kernel>(conversion),
          true};
}

// It can read the pictures as they arrive, and so do the work of the cast before it.
Layout picture_layout(const Packing& packing, const Shape& shape) {
  const auto packer = [packing](const PixelFormat& format) {
    return converter("pack input", std::bind_front(pack_input, packing, format), Lane::kMain);
  };
  Layout layout = packed_layout(packing, shape, packer({packing.dtype}));
  layout.conversion_with = [packer](const OpSignature& before) -> std::optional<Kernel> {
    if (const auto* pixels = std::get_if<ScalePixels>(&before.op))
      return packer({DType::kU8, pixels->mean, pixels->deviation});
    const bool is_plain_cast = before.is<Cast>() && before.inputs.size() == 1 && before[Cast::kX].dtype == DType::kF32;
    return is_plain_cast ? std::optional(packer({DType::kF32})) : std::nullopt;
  };
  return layout;
}

// cuDNN's fused engines want the bias in the type of the activations.
Layout bias_layout(const TensorType& bias, DType dtype) {
  const OpSignature cast{Cast{dtype}, {bias}, {{dtype, bias.shape}}};
  const auto convert = [=](const void* from, void* to, Stream& stream) {
    run(cast.as<Cast>(), {cast, {{const_cast<void*>(from)}, {to}}, stream});
  };
  return {std::string(name_of(dtype)), cast[Cast::kY].bytes(),
          std::make_shared<Kernel>(converter("cast", convert, Lane::kSide)), true};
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
    if (then) kernel.extra_bytes += 2 * TensorType{packing.dtype, packing.shape.output_shape()}.bytes();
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

// O is a Convolution with a bias, or a ResidualConvolution.
template <class O>
std::vector<Candidate> biased_candidates(const O& op, const OpSignature& signature, const NamedPacking& named,
                                         const Library& library) {
  if (op.activation != Activation::kNone && op.activation != Activation::kRelu) return {};
  const Packing packing = named.packing;
  const auto describe = [=] {
    Operations operations(packing);
    const Shape shape = operations.output_shape();
    const Descriptor x = operations.operand(operations.input_shape());
    const Descriptor filter = operations.operand(operations.filter_shape());
    const Descriptor bias = operations.vector(packing.dtype, op.shape.outputs);
    Descriptor product = operations.between(shape);
    operations.convolve(Pass::kForward, x, filter, product);
    if constexpr (std::is_same_v<O, ResidualConvolution>) {
      const Descriptor residual = operations.operand(shape);
      product = operations.add(product, residual, operations.between(shape));
    }
    const Descriptor y = operations.operand(shape);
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
      std::vector<void*> addresses = io.inputs;
      addresses.push_back(io[op.kY]);
      return engine.bind(addresses, io.scratch);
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

std::vector<NamedPacking> packings_for(const ConvolutionShape& shape, DType dtype) {
  const Packing plain = plain_packing(shape, dtype);
  if (plain.shape.inputs >= 4 || shape.dense || shape.groups > 1) return {{"cuDNN", plain}};
  std::vector<NamedPacking> packings{{"cuDNN, 4 channels", {shape, dtype, 1, 4}},
                                     {"cuDNN, 8 channels", {shape, dtype, 1, 8}}};
  if (const int64_t stride = shape.window.rows.stride; stride > 1)
    packings.push_back({"cuDNN, squares", {shape, dtype, stride, round_up(stride * stride * shape.inputs, 8)}});
  std::erase_if(packings, [&](const NamedPacking& named) {
    return TensorType{dtype, Operations(named.packing).input_shape()}.elements() / 4 > INT32_MAX;
  });
  return packings;
}

Kernel kernel_for_pass(Pass pass, const Packing& packing, const Engine& engine, In filter) {
  const Operations shapes(packing);
  Kernel kernel{.name = engine.name,
                .scratch_bytes = engine.workspace_bytes,
                .extra_bytes = scratch_traffic(engine.workspace_bytes)};
  // A strided 1x1 window skips whole pixels of x.
  if (const Window& window = packing.shape.window; pass != Pass::kInputGradient && window.taps() == 1) {
    const int64_t pixel_bytes = packing.shape.inputs * size_of(packing.dtype);
    kernel.extra_bytes -=
        (window.batch * window.rows.input * window.columns.input - window.output_pixels()) * pixel_bytes;
  }
  if (shapes.input_shape() != packing.shape.input_shape())
    kernel.input_layouts[Convolution::kX] = picture_layout(packing, shapes.input_shape());
  if (pass == Pass::kFilterGradient) {
    kernel.output_layouts[ConvolutionGradFilter::kDfilter] =
        packed_layout(packing, shapes.filter_shape(),
                      converter("unpack filter", std::bind_front(unpack_filter, packing), Lane::kSide));
    // Only the update needs this result. It is compute-bound, so it overlaps well with the memory-bound batch norms.
    kernel.lane = Lane::kSide;
  } else {
    kernel.input_layouts[filter] = packed_layout(
        packing, shapes.filter_shape(), converter("pack filter", std::bind_front(pack_filter, packing), Lane::kSide));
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
    if (op.bias) append(all, biased_candidates(op, signature, packing, library));
  }
  return all;
}

std::vector<Candidate> candidates_for(const ResidualConvolution& op, const OpSignature& signature,
                                      const Library& library) {
  std::vector<Candidate> all;
  for (const NamedPacking& packing : packings_for(op.shape, signature[op.kY].dtype))
    append(all, biased_candidates(op, signature, packing, library));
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
