#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "backend/kernel.h"
#include "backend/onednn/device.h"

// Turns a oneDNN primitive into a Kernel.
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

struct WindowDims {
  explicit WindowDims(const Window& window);
  Dims size;
  Dims strides;
  Dims before;
  Dims after;
};

// One operand of a region as an argument of a primitive.
struct Argument {
  int operand;
  int id;      // DNNL_ARG_*
  Desc plain;  // How the graph holds it. If the primitive wants another type or order, the kernel gets a Layout.
};

struct Primitive {
  dnnl::primitive_desc_base desc;  // Empty if oneDNN has no implementation.
  std::vector<Argument> inputs;
  std::vector<Argument> outputs;
};

// With no conversions: each operand must be as the primitive wants it.
Kernel kernel_of(const Primitive& primitive);

// Whether oneDNN would run its plain loops, which are about a hundred times slower than its real kernels.
inline bool is_unoptimised(const dnnl::primitive_desc_base& desc) {
  return std::string_view(desc.impl_info_str()).starts_with("ref");
}

// `describe` is asked for the primitive in the region's own type if the CPU has arithmetic for it, and else, or if
// oneDNN has no optimised code for that, in fp32.
Candidate candidate(std::string name, DType dtype, std::function<Primitive(Type)> describe);

// For a primitive_desc's `allow_empty` parameter.
inline constexpr bool kAllowEmpty = true;

std::vector<Candidate> candidates_for(const Convolution& op, const Region& region);
std::vector<Candidate> candidates_for(const ConvolutionGradInput& op, const Region& region);
std::vector<Candidate> candidates_for(const ConvolutionGradFilter& op, const Region& region);

}  // namespace cnnbench::onednn
