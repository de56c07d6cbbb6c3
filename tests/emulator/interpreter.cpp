#include <csignal>
#include <stdexcept>

#include <absl/strings/match.h>
#include <dnnl.hpp>

#include "base/parallel.h"
#include "base/tensor_type.h"
#include "emulator/emulator.h"
#include "emulator/record.h"

// What cuDNN's manual says that each operation does, from the very dimensions, strides and paddings that it was given.
namespace cnnbench::emulator {
namespace {

using Attribute = Record::Attribute;
using Desc = dnnl::memory::desc;

void expect(bool holds, const char* rule) {
  if (!holds) throw std::logic_error(std::string("cuDNN needs ") + rule);
}

// Its values are in the order of its memory.
struct Array {
  explicit Array(const Record& tensor)
      : dimensions(tensor.all<int64_t>(CUDNN_ATTR_TENSOR_DIMENSIONS)),
        strides(tensor.all<int64_t>(CUDNN_ATTR_TENSOR_STRIDES)) {
    const auto type = tensor.one<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE);
    dtype = type == CUDNN_DATA_HALF ? DType::kF16 : type == CUDNN_DATA_BFLOAT16 ? DType::kBF16 : DType::kF32;
    expect(strides ==
               Shape{dimensions[1] * dimensions[2] * dimensions[3], 1, dimensions[1] * dimensions[3], dimensions[1]},
           "packed N, H, W, C tensors");
    values.resize(dimensions[0] * strides[0]);
  }

  int64_t channels() const { return dimensions[1]; }
  // A vector of channels is repeated for every pixel.
  float at(size_t index) const { return values[index < values.size() ? index : index % values.size()]; }
  Desc desc() const { return {dimensions, dnnl::memory::data_type::f32, strides}; }

  Shape dimensions;
  Shape strides;
  DType dtype;
  std::vector<float> values;
};

class Interpreter {
 public:
  Interpreter(const Record& pack, bool tf32) : tf32_(tf32) {
    const auto addresses = pack.all<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
    for (const int64_t id : pack.all<int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS))
      addresses_[id] = addresses.at(addresses_.size());
  }

  void run(const Record& operation) {
    operation_ = &operation;
    switch (operation.type) {
      case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR:
        return pointwise();
      case CUDNN_BACKEND_OPERATION_GEN_STATS_DESCRIPTOR:
        return statistics();
      case CUDNN_BACKEND_OPERATION_BN_BWD_WEIGHTS_DESCRIPTOR:
        return norm_gradients();
      case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
        return convolution(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, kY);
      case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
        return convolution(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, kX);
      default:
        return convolution(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, kFilter);
    }
  }

  bool has_used_every_address() const {
    return std::ranges::all_of(addresses_, [&](const auto& entry) { return arrays_.contains(entry.first); });
  }

 private:
  // A pass has its attributes in this order.
  enum Role { kAlpha, kBeta, kConvolution, kFilter, kX, kY };

  // Null for a virtual tensor.
  std::byte* address_of(const Record& tensor, const Array& array) const {
    if (tensor.one<char>(CUDNN_ATTR_TENSOR_IS_VIRTUAL) != 0) return nullptr;
    void* address = addresses_.at(tensor.one<int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID));
    expect(is_device_memory(address, array.values.size() * size_of(array.dtype)), "operands in the GPU's memory");
    expect(reinterpret_cast<uintptr_t>(address) % tensor.one<int64_t>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT) == 0,
           "the alignment that it was promised");
    return static_cast<std::byte*>(address);
  }

  static void load(Array& array, const std::byte* bytes) {
    parallel_for(array.values.size(), [&](Part part) {
      load_elements(array.dtype, bytes + part.begin * size_of(array.dtype),
                    std::span(array.values).subspan(part.begin, part.end - part.begin));
    });
  }

  const Array& read(Attribute attribute) {
    const Record& tensor = operation_->part(attribute);
    const auto [entry, is_new] = arrays_.try_emplace(tensor.one<int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID), tensor);
    if (!is_new) return entry->second;
    const std::byte* address = address_of(tensor, entry->second);
    expect(address != nullptr, "a virtual tensor to be written before it is read");
    load(entry->second, address);
    return entry->second;
  }

  // Rounds to the tensor's type, virtual or not.
  template <class Formula>
  void write(Attribute attribute, Formula formula) {
    const Record& tensor = operation_->part(attribute);
    const auto [entry, is_new] = arrays_.try_emplace(tensor.one<int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID), tensor);
    expect(is_new, "each tensor to be written once");
    Array& array = entry->second;
    std::byte* address = address_of(tensor, array);
    std::vector<std::byte> unstored(address == nullptr ? array.values.size() * size_of(array.dtype) : 0);
    if (address == nullptr) address = unstored.data();
    parallel_for(array.values.size(), [&](Part part) {
      for (int64_t i = part.begin; i < part.end; ++i) store_element(array.dtype, address, i, formula(i));
    });
    load(array, address);
  }

  void pointwise() {
    const auto mode = operation_->part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR)
                          .one<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE);
    const Array& x = read(CUDNN_ATTR_OPERATION_POINTWISE_XDESC);
    expect(operation_->one<float>(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1) == 1, "no factor on x");
    if (mode == CUDNN_POINTWISE_RELU_FWD)
      return write(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, [&](int64_t i) { return std::max(x.at(i), 0.0F); });
    if (mode == CUDNN_POINTWISE_RELU_BWD) {
      const Array& dy = read(CUDNN_ATTR_OPERATION_POINTWISE_DYDESC);
      // The manual leaves the gradient at 0 open, so this takes the choice that differs from ours.
      return write(CUDNN_ATTR_OPERATION_POINTWISE_DXDESC, [&](int64_t i) { return x.at(i) >= 0 ? dy.at(i) : 0; });
    }
    const Array& b = read(CUDNN_ATTR_OPERATION_POINTWISE_BDESC);
    const auto factor = operation_->one<float>(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2);
    write(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, [&](int64_t i) {
      return mode == CUDNN_POINTWISE_ADD ? x.at(i) + factor * b.at(i) : x.at(i) * factor * b.at(i);
    });
  }

  template <class Term>
  static std::vector<double> sum_by_channel(const Array& like, Term term) {
    std::vector<double> sums(like.channels());
    for (size_t row = 0; row < like.values.size(); row += sums.size()) {
      for (size_t c = 0; c < sums.size(); ++c) sums[c] += term(row + c, c);
    }
    return sums;
  }

  void statistics() {
    const Array& x = read(CUDNN_ATTR_OPERATION_GENSTATS_XDESC);
    const auto sums = sum_by_channel(x, [&](size_t i, size_t) { return x.at(i); });
    const auto squares = sum_by_channel(x, [&](size_t i, size_t) { return x.at(i) * x.at(i); });
    write(CUDNN_ATTR_OPERATION_GENSTATS_SUMDESC, [&](int64_t c) { return sums[c]; });
    write(CUDNN_ATTR_OPERATION_GENSTATS_SQSUMDESC, [&](int64_t c) { return squares[c]; });
  }

  void norm_gradients() {
    const Array& x = read(CUDNN_ATTR_OPERATION_BN_BWD_WEIGHTS_X_DESC);
    const Array& dy = read(CUDNN_ATTR_OPERATION_BN_BWD_WEIGHTS_DY_DESC);
    const Array& mean = read(CUDNN_ATTR_OPERATION_BN_BWD_WEIGHTS_MEAN_DESC);
    const Array& inverse = read(CUDNN_ATTR_OPERATION_BN_BWD_WEIGHTS_INVSTD_DESC);
    const auto dbeta = sum_by_channel(x, [&](size_t i, size_t) { return dy.at(i); });
    const auto dgamma =
        sum_by_channel(x, [&](size_t i, size_t c) { return dy.at(i) * (x.at(i) - mean.at(c)) * inverse.at(c); });
    write(CUDNN_ATTR_OPERATION_BN_BWD_WEIGHTS_DBN_BIAS_DESC, [&](int64_t c) { return dbeta[c]; });
    write(CUDNN_ATTR_OPERATION_BN_BWD_WEIGHTS_DBN_SCALE_DESC, [&](int64_t c) { return dgamma[c]; });
    // The back end has no use for these, which it must prove by getting by with NaN.
    for (const Attribute coefficient :
         {CUDNN_ATTR_OPERATION_BN_BWD_WEIGHTS_EQ_DY_SCALE_DESC, CUDNN_ATTR_OPERATION_BN_BWD_WEIGHTS_EQ_X_SCALE_DESC,
          CUDNN_ATTR_OPERATION_BN_BWD_WEIGHTS_EQ_BIAS})
      write(coefficient, [](int64_t) { return std::numeric_limits<double>::quiet_NaN(); });
  }

  void convolution(Attribute first, Role result) {
    const auto attribute = [&](Role role) { return static_cast<Attribute>(first + static_cast<int>(role)); };
    const Record& settings = operation_->part(attribute(kConvolution));
    expect(operation_->one<float>(attribute(kAlpha)) == 1 && operation_->one<float>(attribute(kBeta)) == 0 &&
               settings.one<cudnnConvolutionMode_t>(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CROSS_CORRELATION &&
               settings.all<int64_t>(CUDNN_ATTR_CONVOLUTION_DILATIONS) == Shape{1, 1},
           "a plain cross-correlation");
    std::map<Role, Array> arrays;
    for (const Role role : {kFilter, kX, kY}) {
      Array& array =
          arrays.emplace(role, role == result ? Array(operation_->part(attribute(role))) : read(attribute(role)))
              .first->second;
      if (!tf32_ || array.dtype != DType::kF32) continue;
      for (float& value : array.values) value = rounded_to_tf32(value);
    }
    convolve(settings, arrays, result);

    const std::string fault = setting("EMULATED_FAULT", "");
    if (absl::StrContains(fault, "crash") && arrays.at(kFilter).channels() == 1) std::raise(SIGKILL);
    if (absl::StrContains(fault, "wrong") && settings.one<int64_t>(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES) > 1)
      arrays.at(result).values.back() += 8;
    write(attribute(result), [&values = arrays.at(result).values](int64_t i) { return values[i]; });
  }

  // By oneDNN, which shares no code with the back end's own reckoning of windows.
  static void convolve(const Record& settings, std::map<Role, Array>& arrays, Role result) {
    static const dnnl::engine kEngine(dnnl::engine::kind::cpu, 0);
    const Array& filter = arrays.at(kFilter);
    const int64_t groups = arrays.at(kX).channels() / filter.channels();
    Shape dimensions = filter.dimensions, strides = filter.strides;
    if (groups > 1) {
      dimensions[0] /= groups;
      strides.insert(strides.begin(), dimensions[0] * strides[0]);
      dimensions.insert(dimensions.begin(), groups);
    }
    const std::map<Role, Desc> given{{kX, arrays.at(kX).desc()},
                                     {kY, arrays.at(kY).desc()},
                                     {kFilter, {dimensions, dnnl::memory::data_type::f32, strides}}};
    const auto any = [&](Role role) {
      return Desc(given.at(role).get_dims(), dnnl::memory::data_type::f32, dnnl::memory::format_tag::any);
    };
    const Shape step = settings.all<int64_t>(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
    const Shape before = settings.all<int64_t>(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS);
    const Shape after = settings.all<int64_t>(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS);
    constexpr auto kDirect = dnnl::algorithm::convolution_direct;
    const dnnl::convolution_forward::primitive_desc forward(kEngine, dnnl::prop_kind::forward_training, kDirect,
                                                            any(kX), any(kFilter), any(kY), step, before, after);
    dnnl::primitive_desc pass = forward;
    if (result == kX)
      pass = dnnl::convolution_backward_data::primitive_desc(kEngine, kDirect, any(kX), any(kFilter), any(kY), step,
                                                             before, after, forward);
    if (result == kFilter)
      pass = dnnl::convolution_backward_weights::primitive_desc(kEngine, kDirect, any(kX), any(kFilter), any(kY), step,
                                                                before, after, forward);

    const std::map<Role, int> numbers{{kX, result == kX ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC},
                                      {kFilter, result == kFilter ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS},
                                      {kY, result == kY ? DNNL_ARG_DST : DNNL_ARG_DIFF_DST}};
    dnnl::stream stream(kEngine);
    std::unordered_map<int, dnnl::memory> arguments;
    std::map<Role, dnnl::memory> plain;
    for (const auto& [role, number] : numbers) {
      plain[role] = {given.at(role), kEngine, arrays.at(role).values.data()};
      arguments[number] = {pass.query_md(dnnl::query::exec_arg_md, number), kEngine};
      if (role != result) dnnl::reorder(plain[role], arguments[number]).execute(stream, plain[role], arguments[number]);
    }
    dnnl::primitive(pass).execute(stream, arguments);
    dnnl::memory& made = arguments[numbers.at(result)];
    dnnl::reorder(made, plain[result]).execute(stream, made, plain[result]);
    stream.wait();
  }

  bool tf32_;
  std::map<int64_t, void*> addresses_;
  std::map<int64_t, Array> arrays_;
  const Record* operation_ = nullptr;
};

}  // namespace

void interpret(const Record& graph, const Record& pack, bool tf32) {
  Interpreter interpreter(pack, tf32);
  for (const std::shared_ptr<Record>& operation : graph.parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS))
    interpreter.run(*operation);
  expect(interpreter.has_used_every_address(), "no address but those of its operands");
}

}  // namespace cnnbench::emulator
