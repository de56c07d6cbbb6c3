#include "backend/onednn/primitive.h"

#include <algorithm>
#include <stdexcept>

#include <fmt/format.h>

#include "backend/onednn/onednn.h"
#include "graph/memory_plan.h"

namespace cnnbench::onednn {
namespace {

DType dtype_of(const Desc& desc) {
  for (const DType dtype : {DType::kF32, DType::kBF16, DType::kF16}) {
    if (type_of(dtype) == desc.get_data_type()) return dtype;
  }
  throw std::logic_error("oneDNN wants an operand in a type that is not floating-point");
}

Desc with_type(const Desc& plain, Type type) { return {plain.get_dims(), type, plain.get_strides()}; }

Desc wanted(const dnnl::primitive_desc_base& desc, int id) { return desc.query_md(dnnl::query::exec_arg_md, id); }

bool computes_in(DType dtype) { return device().is_gpu() || cpu_computes_in(dtype); }

Kernel cast(const Desc& from, const Desc& to) {
  const Shape shape = from.get_dims();
  const OpSignature signature{Cast{dtype_of(to)}, {{dtype_of(from), shape}}, {{dtype_of(to), shape}}};
  return device().own_cast(signature).value();  // NOLINT(bugprone-unchecked-optional-access): it has every cast.
}

// Two conversions, with the tensor between them in scratch space.
Kernel chain(const Kernel& first, const Desc& between, const Kernel& second) {
  const int64_t bytes = round_up(between.get_size(), kAlignment);
  const auto bind = [=](const Operands& operands) -> Task {
    void* scratch = static_cast<std::byte*>(operands.scratch) + bytes;
    return in_sequence({first.bind({operands.inputs, {operands.scratch}, scratch}),
                        second.bind({{operands.scratch}, operands.outputs, scratch})});
  };
  return {.name = first.name + ", " + second.name,
          .scratch_bytes = bytes + std::max(first.scratch_bytes, second.scratch_bytes),
          .bind = bind};
}

// oneDNN converts 16-bit types quickly only where the CPU has arithmetic for them, so elsewhere our own cast does.
Kernel conversion(const Desc& plain, const Desc& other, bool to_plain) {
  if (device().own_cast == nullptr) return to_plain ? reorder(other, plain) : reorder(plain, other);
  const Desc retyped = with_type(plain, other.get_data_type());
  if (retyped == other) return to_plain ? cast(other, plain) : cast(plain, other);
  if (computes_in(dtype_of(plain))) return to_plain ? reorder(other, plain) : reorder(plain, other);
  return to_plain ? chain(reorder(other, retyped), retyped, cast(retyped, plain))
                  : chain(cast(plain, retyped), retyped, reorder(retyped, other));
}

template <class Name>
std::map<Name, Layout> layouts(const dnnl::primitive_desc_base& desc, const std::vector<Argument<Name>>& arguments) {
  constexpr bool kIsOutput = std::is_same_v<Name, Out>;
  std::map<Name, Layout> result;
  for (const Argument<Name>& argument : arguments) {
    const Desc other = wanted(desc, argument.id);
    if (other != argument.plain)
      result[argument.operand] = layout_of(other, conversion(argument.plain, other, kIsOutput));
  }
  return result;
}

}  // namespace

Layout layout_of(Desc desc, const Kernel& conversion) {
  const std::vector<uint8_t> blob = desc.get_blob();
  return {.id = std::string(blob.begin(), blob.end()),
          .bytes = static_cast<int64_t>(desc.get_size()),
          .conversion = std::make_shared<Kernel>(conversion)};
}

Kernel kernel_of(const Primitive& primitive) {
  const auto bind = [primitive](const Operands& operands) -> Task {
    std::vector<dnnl::memory> memories;
    std::vector<dnnl_exec_arg_t> arguments;
    // oneDNN does not describe scales and zero points.
    const auto pass = [&](int id, void* address, const Desc& plain = {}) {
      const Desc desc = wanted(primitive.desc, id);
      memories.push_back(device().memory_at(address, desc.is_zero() ? plain : desc));
      arguments.push_back({id, memories.back().get()});
    };
    for (const auto& input : primitive.inputs) pass(input.id, operands[input.operand], input.plain);
    for (const auto& output : primitive.outputs) pass(output.id, operands[output.operand]);
    pass(DNNL_ARG_SCRATCHPAD, operands.scratch);

    return [code = dnnl::primitive(primitive.desc.get()), stream = device().stream, is_queued = device().is_gpu(),
            memories, arguments](Stream&) mutable {
      dnnl::error::wrap_c_api(dnnl_primitive_execute(code.get(), stream.get(), arguments.size(), arguments.data()),
                              "could not run a oneDNN primitive");
      if (!is_queued) stream.wait();
    };
  };
  return {.name = fmt::format("oneDNN {}", primitive.desc.impl_info_str()),
          .scratch_bytes = static_cast<int64_t>(primitive.desc.scratchpad_desc().get_size()),
          .bind = bind};
}

Kernel reorder(const Desc& from, const Desc& to) {
  const dnnl::reorder::primitive_desc desc(engine(), from, engine(), to, planned_scratch());
  return kernel_of({desc, {{Cast::kX, DNNL_ARG_FROM}}, {{Cast::kY, DNNL_ARG_TO}}});
}

Type type_of(DType dtype) {
  switch (dtype) {
    case DType::kF32:
      return Type::f32;
    case DType::kBF16:
      return Type::bf16;
    case DType::kF16:
      return Type::f16;
    case DType::kI32:
      return Type::s32;
    case DType::kU8:
      return Type::u8;
    case DType::kI8:
      return Type::s8;
    case DType::kF64:
    case DType::kI64:
      break;
  }
  refuse_type(dtype);
}

dnnl::primitive_attr planned_scratch() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

Desc activation_desc(const Shape& nhwc, Type type, Tag tag) {
  return {{nhwc[0], nhwc[3], nhwc[1], nhwc[2]}, type, tag};
}

Desc activation_desc(const TensorType& type) { return activation_desc(type.shape, type_of(type.dtype)); }

Desc vector_desc(int64_t size) { return {{size}, Type::f32, Tag::a}; }

Desc plain_desc(const Shape& shape, Type type) { return {shape.empty() ? Dims{1} : shape, type, Dims()}; }

WindowDims::WindowDims(const Window& window) {
  for (const Slide& slide : {window.rows, window.columns}) {
    size.push_back(slide.size);
    strides.push_back(slide.stride);
    before.push_back(slide.before);
    after.push_back(std::max<int64_t>(slide.after(), 0));
  }
}

Candidate candidate(std::string name, DType dtype, std::function<Primitive(Type)> describe) {
  const auto make = [dtype, describe = std::move(describe)]() -> std::optional<Kernel> {
    Primitive primitive;
    if (dtype != DType::kF32 && computes_in(dtype)) primitive = describe(type_of(dtype));
    if (!primitive.desc || is_unoptimised(primitive.desc)) primitive = describe(Type::f32);
    if (!primitive.desc) return std::nullopt;
    Kernel kernel = kernel_of(primitive);
    kernel.input_layouts = layouts(primitive.desc, primitive.inputs);
    kernel.output_layouts = layouts(primitive.desc, primitive.outputs);
    return kernel;
  };
  return {std::move(name), make};
}

}  // namespace cnnbench::onednn
