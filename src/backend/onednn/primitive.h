#pragma once

// Turns a oneDNN primitive into a Kernel, with the conversions of layout and type that it needs.

#include <functional>
#include <vector>

#include "backend/kernel.h"
#include "backend/onednn/device.h"

namespace cnnbench::onednn {

using Desc = dnnl::memory::desc;
using Dims = dnnl::memory::dims;
using Tag = dnnl::memory::format_tag;
using Type = dnnl::memory::data_type;

inline const dnnl::engine& engine() { return device().engine; }
Type type_of(DType dtype);

// Attributes that leave scratch space to the memory plan.
dnnl::primitive_attr planned_scratch();

// oneDNN lists dimensions as N, C, H, W whatever their order in memory.
Desc activation_desc(const Shape& nhwc, Type type, Tag tag = Tag::nhwc);
Desc activation_desc(const TensorType& type);
Desc vector_desc(int64_t size);
// For an op that takes its elements in any order. It is a row-major tensor of this shape, or one element.
Desc plain_desc(const Shape& shape, Type type);

struct WindowDims {
  explicit WindowDims(const Window& window);
  Dims size;
  Dims strides;
  Dims before;
  Dims after;
};

// One operand of an op as an argument of a primitive.
template <class Name>
struct Argument {
  Name operand;
  int id;      // DNNL_ARG_*
  Desc plain;  // How the graph holds it. If the primitive wants another type or order, the kernel gets a Layout.
};

struct Primitive {
  dnnl::primitive_desc_base desc;  // Empty if oneDNN has no implementation.
  std::vector<Argument<In>> inputs;
  std::vector<Argument<Out>> outputs;
};

// Adds no conversions, so each operand must already have the type and layout that the primitive wants.
Kernel kernel_of(const Primitive& primitive);

Layout layout_of(Desc desc, const Kernel& conversion);

// Copies its one input to its one output, which may have another type and other strides.
Kernel reorder(const Desc& from, const Desc& to);

// Whether oneDNN would run its plain loops, which are about a hundred times slower than its real kernels.
inline bool is_unoptimised(const dnnl::primitive_desc_base& desc) {
  return std::string_view(desc.impl_info_str()).starts_with("ref");
}

// Calls `describe` with the op's own type if the device has arithmetic for it. It falls back to fp32 if the device has
// none, or if oneDNN has no optimised code for that type.
Candidate candidate(std::string name, DType dtype, std::function<Primitive(Type)> describe);

// An activation in oneDNN's terms.
struct Eltwise {
  dnnl::algorithm algorithm;
  dnnl::algorithm for_training;  // This variant's gradient reads the same saved tensor as our op's.
  float alpha = 0;
  float beta = 0;
};
Eltwise eltwise_of(Activation activation);

// For a primitive_desc's `allow_empty` parameter.
inline constexpr bool kAllowEmpty = true;

std::vector<Candidate> candidates_for(const Convolution& op, const OpSignature& signature);
std::vector<Candidate> candidates_for(const ResidualConvolution& op, const OpSignature& signature);
std::vector<Candidate> candidates_for(const ConvolutionGradInput& op, const OpSignature& signature);
std::vector<Candidate> candidates_for(const ConvolutionGradFilter& op, const OpSignature& signature);

}  // namespace cnnbench::onednn
