#include "backend/onednn/onednn.h"
#include "backend/onednn/primitive.h"

namespace cnnbench::onednn {
namespace {

constexpr auto kDirect = dnnl::algorithm::convolution_direct;

// What to ask oneDNN for. Which is fastest differs by CPU, pass and layer.
struct Recipe {
  const char* name;
  Tag activations;
  bool second_choice = false;  // The implementation after the one that oneDNN prefers.
};

constexpr Recipe kRecipes[] = {
    {"oneDNN nhwc", Tag::nhwc},
    {"oneDNN nhwc, second choice", Tag::nhwc, true},
    {"oneDNN nChw8c", Tag::nChw8c},
    {"oneDNN nChw16c", Tag::nChw16c},
};

Desc filter_desc(const ConvolutionShape& shape, Type type, bool plain) {
  const int64_t height = shape.window.rows.size;
  const int64_t width = shape.window.columns.size;
  if (shape.groups == 1) return {{shape.outputs, shape.inputs, height, width}, type, plain ? Tag::hwio : Tag::any};
  return {{shape.groups, shape.outputs / shape.groups, shape.inputs / shape.groups, height, width},
          type,
          plain ? Tag::hwigo : Tag::any};
}

// The operands of a convolution as the graph holds them, and as a recipe asks for them.
struct Descs {
  Descs(const ConvolutionShape& shape, DType stored, Type computed, const Recipe& recipe)
      : window(shape.window),
        plain_x(activation_desc(shape.input_shape(), type_of(stored))),
        plain_y(activation_desc(shape.output_shape(), type_of(stored))),
        plain_filter(filter_desc(shape, Type::f32, true)),
        // The kernels for blocked layouts take a picture's three channels as planes.
        x(activation_desc(shape.input_shape(), computed,
                          shape.inputs <= 3 && recipe.activations != Tag::nhwc ? Tag::nchw : recipe.activations)),
        y(activation_desc(shape.output_shape(), computed, recipe.activations)),
        filter(filter_desc(shape, computed, false)) {}

  dnnl::convolution_forward::primitive_desc forward(const Desc& bias = {},
                                                    const dnnl::primitive_attr& attributes = {}) const {
    return {engine(),
            dnnl::prop_kind::forward_training,
            kDirect,
            x,
            filter,
            bias,
            y,
            window.strides,
            window.before,
            window.after,
            attributes,
            kAllowEmpty};
  }

  WindowDims window;
  Desc plain_x, plain_y, plain_filter;
  Desc x, y, filter;
};

// Once a primitive is in oneDNN's cache, advancing once returns the same implementation again.
bool take_next_implementation(dnnl::primitive_desc& desc) {
  const std::string first = desc.impl_info_str();
  while (desc.next_impl()) {
    if (desc.impl_info_str() != first) return true;
  }
  return false;
}

// Returns an empty descriptor unless the recipe's implementation is an optimised kernel. Only the first recipe, which
// is the last resort, may use im2col and a matrix product.
dnnl::primitive_desc_base pick(dnnl::primitive_desc desc, const Recipe& recipe) {
  if (&recipe == kRecipes) return desc;
  if (!desc || (recipe.second_choice && !take_next_implementation(desc)) || is_unoptimised(desc)) return {};
  return desc;
}

using DescribeConvolution = std::function<Primitive(const Descs&, const Recipe&)>;

std::vector<Candidate> candidates(const ConvolutionShape& shape, DType dtype, const DescribeConvolution& convolution,
                                  const std::function<Primitive(Type)>& product) {
  // As a convolution, a dense layer would have its many weights reordered every step.
  if (shape.dense) return {candidate("oneDNN matmul", dtype, product)};
  std::vector<Candidate> result;
  for (const Recipe& recipe : kRecipes) {
    result.push_back(candidate(recipe.name, dtype, [=, &recipe](Type type) {
      return convolution(Descs(shape, dtype, type, recipe), recipe);
    }));
    result.back().is_long_shot = &recipe != kRecipes;
  }
  if (shape.is_matrix_product()) result.push_back(candidate("oneDNN matmul", dtype, product));
  return result;
}

// An operand of a convolution that is a matrix product.
struct Matrix {
  int64_t rows;
  int64_t columns;
  DType dtype;
  Tag order = Tag::ab;

  Matrix transposed() const { return {columns, rows, dtype, Tag::ba}; }
  Desc as(Type type) const { return {{rows, columns}, type, order}; }
  Desc plain() const { return as(type_of(dtype)); }
};

struct Matrices {
  Matrices(const ConvolutionShape& shape, DType dtype)
      : x{shape.window.output_pixels(), shape.fan_in(), dtype},
        filter{shape.fan_in(), shape.outputs, DType::kF32},
        y{shape.window.output_pixels(), shape.outputs, dtype} {}
  Matrix x, filter, y;
};

// In each pass, the result is the first input times the second. So the forward pass's names serve for all three.
Primitive product(const Matrix& left, const Matrix& right, const Matrix& result, Type type, bool bias = false,
                  const dnnl::primitive_attr& attributes = planned_scratch()) {
  const Desc bias_desc = bias ? Matrix{1, result.columns, DType::kF32}.plain() : Desc();
  const Desc output = result.as(result.dtype == DType::kF32 ? Type::f32 : type);
  Primitive primitive{
      dnnl::matmul::primitive_desc(engine(), left.as(type), right.as(type), bias_desc, output, attributes, kAllowEmpty),
      {{Convolution::kX, DNNL_ARG_SRC, left.plain()}, {Convolution::kFilter, DNNL_ARG_WEIGHTS, right.plain()}},
      {{Convolution::kY, DNNL_ARG_DST, result.plain()}}};
  if (bias) primitive.inputs.push_back({Convolution::kBias, DNNL_ARG_BIAS, bias_desc});
  return primitive;
}

dnnl::post_ops then_activate(dnnl::post_ops after, Activation activation) {
  if (activation != Activation::kNone) {
    const Eltwise function = eltwise_of(activation);
    after.append_eltwise(function.algorithm, function.alpha, function.beta);
  }
  return after;
}

dnnl::primitive_attr with_activation(Activation activation, const dnnl::post_ops& before = {}) {
  dnnl::primitive_attr attributes = planned_scratch();
  attributes.set_post_ops(then_activate(before, activation));
  return attributes;
}

constexpr int operand_of_post_op(int number) { return DNNL_ARG_ATTR_MULTIPLE_POST_OP(number) | DNNL_ARG_SRC_1; }

std::optional<Kernel> int8_kernel(const QuantizedConvolution& op, const OpSignature& signature) {
  const ConvolutionShape shape = op.shape.flattened();
  dnnl::post_ops after = then_activate({}, op.activation);
  std::vector<std::pair<In, int>> inputs{{op.kX, DNNL_ARG_SRC},
                                         {op.kFilter, DNNL_ARG_WEIGHTS},
                                         {op.kLevels.scales, DNNL_ARG_ATTR_SCALES | DNNL_ARG_SRC},
                                         {op.kLevels.zeros, DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_SRC},
                                         {op.kFilterScales, DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS}};
  if (op.bias) inputs.emplace_back(op.kBias, DNNL_ARG_BIAS);
  const auto then = [&](dnnl::algorithm function, In operand) {
    inputs.emplace_back(operand, operand_of_post_op(after.len()));
    const TensorType& type = signature[operand];
    after.append_binary(function, activation_desc({1, 1, 1, type.elements()}, type_of(type.dtype)));
  };
  if (op.quantizes) {
    then(dnnl::algorithm::binary_div, op.result_levels().scales);
    then(dnnl::algorithm::binary_add, op.result_levels().zeros);
  }
  dnnl::primitive_attr attributes = with_activation(Activation::kNone, after);
  attributes.set_scales_mask(DNNL_ARG_SRC, 0);
  attributes.set_zero_points_mask(DNNL_ARG_SRC, 0);
  attributes.set_scales_mask(DNNL_ARG_WEIGHTS, shape.groups == 1 ? 0b1 : 0b11);

  const WindowDims window(shape.window);
  const dnnl::convolution_forward::primitive_desc desc(
      engine(), dnnl::prop_kind::forward_inference, kDirect, activation_desc(shape.input_shape(), Type::u8),
      filter_desc(shape, Type::s8, false), op.bias ? vector_desc(shape.outputs) : Desc(),
      activation_desc(signature[op.kY]), window.strides, window.before, window.after, attributes, kAllowEmpty);
  if (!desc || is_unoptimised(desc)) return std::nullopt;

  Primitive primitive{desc, {}, {{op.kY, DNNL_ARG_DST}}};
  for (const auto& [operand, id] : inputs) {
    const Type type = operand == op.kLevels.zeros ? Type::s32 : type_of(signature[operand].dtype);
    primitive.inputs.push_back({operand, id, plain_desc({signature[operand].elements()}, type)});
  }
  Kernel kernel = kernel_of(primitive);
  kernel.input_layouts = {
      {op.kFilter, layout_of(desc.weights_desc(), reorder(filter_desc(shape, Type::s8, true), desc.weights_desc()))},
      {op.kLevels.zeros,
       layout_of(plain_desc({}, Type::s32), reorder(plain_desc({}, Type::u8), plain_desc({}, Type::s32)))}};
  return kernel;
}

}  // namespace

// Without VNNI, oneDNN adds the products of neighbouring channels in 16 bits, and would saturate on other weights.
std::vector<Candidate> int8_candidates(const OpSignature& signature) {
  const auto* op = std::get_if<QuantizedConvolution>(&signature.op);
  if (!op || op->rounds_sum || op->residual != op->kNone || signature[op->kLevels.scales].elements() > 1) return {};
  const bool is_exact = uses_vnni() || (op->is_narrow && op->shape.inputs / op->shape.groups % 2 == 0);
  if (!is_exact) return {};
  return {{"oneDNN int8", [op = *op, signature] { return int8_kernel(op, signature); }}};
}

std::vector<Candidate> candidates_for(const ResidualConvolution& op, const OpSignature& signature) {
  const DType dtype = signature[op.kX].dtype;
  if (op.shape.dense) return {};
  return {candidate("oneDNN nhwc with a sum", dtype, [=](Type type) -> Primitive {
    const Descs o(op.shape, dtype, type, kRecipes[0]);
    const Desc bias = vector_desc(op.shape.outputs);
    dnnl::post_ops sum;
    sum.append_binary(dnnl::algorithm::binary_add, o.y);
    return {o.forward(bias, with_activation(op.activation, sum)),
            {{op.kX, DNNL_ARG_SRC, o.plain_x},
             {op.kFilter, DNNL_ARG_WEIGHTS, o.plain_filter},
             {op.kBias, DNNL_ARG_BIAS, bias},
             {op.kResidual, operand_of_post_op(0), o.plain_y}},
            {{op.kY, DNNL_ARG_DST, o.plain_y}}};
  })};
}

std::vector<Candidate> candidates_for(const Convolution& op, const OpSignature& signature) {
  const DType dtype = signature[op.kX].dtype;
  const Matrices m(op.shape, dtype);
  return candidates(
      op.shape, dtype,
      [op](const Descs& o, const Recipe& recipe) {
        const Desc bias = op.bias ? vector_desc(op.shape.outputs) : Desc();
        Primitive primitive{pick(o.forward(bias, with_activation(op.activation)), recipe),
                            {{op.kX, DNNL_ARG_SRC, o.plain_x}, {op.kFilter, DNNL_ARG_WEIGHTS, o.plain_filter}},
                            {{op.kY, DNNL_ARG_DST, o.plain_y}}};
        if (op.bias) primitive.inputs.push_back({op.kBias, DNNL_ARG_BIAS, bias});
        return primitive;
      },
      [op, m](Type type) { return product(m.x, m.filter, m.y, type, op.bias, with_activation(op.activation)); });
}

std::vector<Candidate> candidates_for(const ConvolutionGradInput& op, const OpSignature& signature) {
  const DType dtype = signature[op.kDy].dtype;
  const Matrices m(op.shape, dtype);
  return candidates(
      op.shape, dtype,
      [op](const Descs& o, const Recipe& recipe) -> Primitive {
        const auto forward = o.forward();
        if (!forward) return {};
        const dnnl::convolution_backward_data::primitive_desc desc(engine(), kDirect, o.x, o.filter, o.y,
                                                                   o.window.strides, o.window.before, o.window.after,
                                                                   forward, planned_scratch(), kAllowEmpty);
        return {pick(desc, recipe),
                {{op.kDy, DNNL_ARG_DIFF_DST, o.plain_y}, {op.kFilter, DNNL_ARG_WEIGHTS, o.plain_filter}},
                {{op.kDx, DNNL_ARG_DIFF_SRC, o.plain_x}}};
      },
      [m](Type type) { return product(m.y, m.filter.transposed(), m.x, type); });
}

std::vector<Candidate> candidates_for(const ConvolutionGradFilter& op, const OpSignature& signature) {
  const DType dtype = signature[op.kX].dtype;
  const Matrices m(op.shape, dtype);
  return candidates(
      op.shape, dtype,
      [op, dfilter = filter_desc(op.shape, Type::f32, false)](const Descs& o, const Recipe& recipe) -> Primitive {
        const auto forward = o.forward();
        if (!forward) return {};
        const dnnl::convolution_backward_weights::primitive_desc desc(engine(), kDirect, o.x, dfilter, o.y,
                                                                      o.window.strides, o.window.before, o.window.after,
                                                                      forward, planned_scratch(), kAllowEmpty);
        return {pick(desc, recipe),
                {{op.kX, DNNL_ARG_SRC, o.plain_x}, {op.kDy, DNNL_ARG_DIFF_DST, o.plain_y}},
                {{op.kDfilter, DNNL_ARG_DIFF_WEIGHTS, o.plain_filter}}};
      },
      [m](Type type) { return product(m.x.transposed(), m.y, m.filter, type); });
}

}  // namespace cnnbench::onednn
