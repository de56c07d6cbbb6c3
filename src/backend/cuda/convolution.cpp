#include "backend/cuda/convolution.h"

#include <fmt/format.h>

namespace cnnbench::cuda {
namespace {

using Convert = std::function<void(const void* from, void* to, Stream&)>;

Layout lasting_layout(std::string id, const TensorType& type, const char* kernel_name, const Convert& convert) {
  const auto bind = [convert](const Operands& io) -> Task {
    return [convert, from = io.inputs[0], to = io.outputs[0]](Stream& stream) { convert(from, to, stream); };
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
  const Region cast{Cast{dtype}, {bias}, {{dtype, bias.shape}}};
  return lasting_layout(std::string(name_of(dtype)), cast.outputs[0], "cast",
                        [=](const void* from, void* to, Stream& stream) {
                          run(cast.as<Cast>(), {cast, {{const_cast<void*>(from)}, {to}}, stream});
                        });
}

struct NamedPacking {
  std::string name;
  Packing packing;
};

// The ways to lay out the input. Only a picture's few channels leave a choice.
std::vector<NamedPacking> packings_for(const ConvolutionShape& shape, DType dtype) {
  const Packing plain = plain_packing(shape, dtype);
  if (plain.shape.inputs >= 4 || shape.dense || shape.groups > 1) return {{"cuDNN", plain}};
  std::vector<NamedPacking> packings{{"cuDNN, 4 channels", {shape, dtype, 1, 4}},
                                     {"cuDNN, 8 channels", {shape, dtype, 1, 8}}};
  if (const int64_t stride = shape.window.rows.stride; stride > 1)
    packings.push_back({"cuDNN, squares", {shape, dtype, stride, round_up(stride * stride * shape.inputs, 8)}});
  return packings;
}

// A pass with nothing fused into it. `then` may add work on its result.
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
      void *first = io.inputs[0], *second = io.inputs[1], *result = io.outputs[0];
      Task convolve = engine.bind(pass == Pass::kForward         ? std::vector{first, second, result}
                                  : pass == Pass::kInputGradient ? std::vector{result, second, first}
                                                                 : std::vector{first, result, second},
                                  io.scratch);
      if (!then) return convolve;
      return [convolve, finish = then(io)](Stream& stream) {
        convolve(stream);
        finish(stream);
      };
    };
    return kernel;
  });
}

std::vector<Candidate> biased_candidates(const Convolution& op, const Region& region, const NamedPacking& named,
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
    if (packing.dtype != DType::kF32) kernel.input_layouts[2] = bias_layout(region.inputs[2], packing.dtype);
    kernel.bind = [engine](const Operands& io) {
      return engine.bind({io.inputs[0], io.inputs[1], io.inputs[2], io.outputs[0]}, io.scratch);
    };
    return kernel;
  });
}

void append(std::vector<Candidate>& all, const std::vector<Candidate>& more) {
  all.insert(all.end(), more.begin(), more.end());
}

}  // namespace

Packing plain_packing(const ConvolutionShape& shape, DType dtype) {
  if (!shape.dense) return {shape, dtype, 1, shape.inputs / shape.groups};
  const Window pixel({dtype, {shape.window.batch, 1, 1, shape.fan_in()}}, 1, 1, Padding::kValid);
  return {{pixel, shape.fan_in(), shape.outputs}, dtype, 1, shape.fan_in()};
}

Kernel kernel_for_pass(Pass pass, const Packing& packing, const Engine& engine) {
  const Operations shapes(packing);
  Kernel kernel{.name = engine.name, .scratch_bytes = engine.workspace_bytes};
  if (shapes.input_shape() != packing.shape.input_shape())
    kernel.input_layouts[0] = packed_layout(packing, shapes.input_shape(), "pack input", pack_input);
  if (pass == Pass::kFilterGradient) {
    kernel.output_layouts[0] = packed_layout(packing, shapes.filter_shape(), "unpack filter", unpack_filter);
    // Only the update needs it, and it is heavy in arithmetic where the batch norms beside it are heavy on memory.
    kernel.lane = Lane::kSide;
  } else {
    kernel.input_layouts[1] = packed_layout(packing, shapes.filter_shape(), "pack filter", pack_filter);
  }
  return kernel;
}

std::vector<Candidate> candidates_for(const Convolution& op, const Region& region, const Library& library) {
  const TensorType& type = region.outputs[0];
  std::function<Task(const Operands&)> then;
  if (op.bias || op.activation != Activation::kNone) {
    then = [type, activation = op.activation](const Operands& io) -> Task {
      return [=, y = io.outputs[0], bias = io.input<float>(2)](Stream& stream) {
        add_bias_and_activate(type, y, bias, activation, stream);
      };
    };
  }
  std::vector<Candidate> all;
  for (const NamedPacking& packing : packings_for(op.shape, type.dtype)) {
    append(all, bare_candidates(Pass::kForward, packing, library, then));
    if (op.bias && op.activation != Activation::kRelu6) append(all, biased_candidates(op, region, packing, library));
  }
  return all;
}

std::vector<Candidate> candidates_for(const ConvolutionGradInput& op, const Region& region, const Library& library) {
  return bare_candidates(Pass::kInputGradient, {"cuDNN", plain_packing(op.shape, region.inputs[0].dtype)}, library);
}

std::vector<Candidate> candidates_for(const ConvolutionGradFilter& op, const Region& region, const Library& library) {
  std::vector<Candidate> all;
  for (const NamedPacking& packing : packings_for(op.shape, region.inputs[0].dtype))
    append(all, bare_candidates(Pass::kFilterGradient, packing, library));
  return all;
}

}  // namespace cnnbench::cuda
