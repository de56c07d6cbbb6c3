#include "importer/translation.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <fmt/ranges.h>

#include "base/lists.h"
#include "base/text.h"
#include "importer/call.h"
#include "importer/importer.h"

namespace cnnbench::importer {
namespace {

const Operators& all_operators() {
  static const Operators kOperators = [] {
    Operators all;
    for (const auto family :
         {shape_operators, math_operators, norm_operators, window_operators, product_operators, quantization_operators})
      all.merge(family());
    return all;
  }();
  return kOperators;
}

// PyTorch's older exporter names a node after its module, as "/layer1/layer1.0/conv1/Conv". The newer one names only
// the weights, as "layer1.0.conv1.weight".
std::string layer_of(const onnx::NodeProto& node, const Names& names) {
  std::string_view name = absl::StripPrefix(node.name(), "/");
  if (name.find('/') != name.npos) {
    name = name.substr(0, name.rfind('/'));
  } else {
    for (const std::string& input : node.input() | std::views::reverse) {
      const std::optional<Constant>& constant = input.empty() ? std::nullopt : names.at(input).tensor.constant;
      const std::string_view own = constant ? constant->name : std::string_view();
      if (own.ends_with(".weight") || own.ends_with(".bias")) name = own.substr(0, own.rfind('.'));
    }
  }
  std::string layer((name.empty() ? node.op_type() : name).substr(0, 200));
  std::ranges::replace_if(layer, [](char c) { return !absl::ascii_isalnum(c) && !absl::StrContains("._-/", c); }, '_');
  return layer;
}

class Translation {
 public:
  Translation(const OnnxFile& file, const Scope& net, Value images, int64_t pictures)
      : file_(&file), context_{net, images, net.draft().options.batch / pictures} {
    const PictureInput input(file);
    const int64_t side = net.draft().options.image_size;
    const Tensor each_picture{.context = &context_, .is_per_picture = true};
    names_[input.name] = {input.has_channels_last
                              ? computed(each_picture, images, {pictures, side, side, 3}, {0, 1, 2, 3})
                              : computed(each_picture, images, {pictures, 3, side, side}, {0, 2, 3, 1}),
                          input.onnx_type};
    for (const onnx::TensorProto& proto : file.graph().initializer()) initializers_[proto.name()] = &proto;
    for (const onnx::NodeProto* node : file.needed_nodes()) read_.insert(node->input().begin(), node->input().end());
    read_.insert(file.graph().output(0).name());
  }

  Value run(int64_t pictures) {
    for (const onnx::NodeProto* node : file_->needed_nodes()) add(*node);
    if (!unknown_.empty() || !faults_.empty()) throw UserError("{}", refusal());
    const auto output = names_.find(file_->graph().output(0).name());
    if (output == names_.end() || !output->second.tensor.is_per_picture)
      throw UserError("its output does not depend on the picture");
    const Tensor& logits = output->second.tensor;
    const int64_t classes = logits.size() / pictures;
    const bool is_list = std::ranges::count(logits.shape, 1) + (pictures > 1) + (classes > 1) == logits.rank();
    if (logits.kind != Kind::kFloat || !is_list || (pictures > 1 && logits.shape[0] != pictures))
      throw UserError("its output has the shape {}, and a classifier gives one row of scores for each picture",
                      logits.shape);
    return arranged(logits, counting(logits.rank()), {context_.groups * pictures, 1, 1, classes});
  }

 private:
  // Returns false if the tensor comes from a node that cannot run.
  bool find_input(const std::string& name) {
    if (name.empty() || names_.contains(name)) return true;
    if (lost_.contains(name)) return false;
    if (!initializers_.contains(name))
      throw UserError("it is damaged: a node reads {:?}, which nothing has written", name.substr(0, 100));
    const onnx::TensorProto& proto = *initializers_.at(name);
    Tensor tensor = file_->tensor_of(proto, context_);
    if (tensor.constant) tensor.constant->name = name, tensor.constant->is_learned = tensor.kind == Kind::kFloat;
    names_[name] = {tensor, proto.data_type()};
    return true;
  }

  void add(const onnx::NodeProto& node) {
    const auto op = node.domain().empty() ? all_operators().find(node.op_type()) : all_operators().end();
    const bool is_known = op != all_operators().end();
    if (!is_known)
      unknown_.insert(
          printable(fmt::format("{:.50}{}{:.50}", node.domain(), node.domain().empty() ? "" : ".", node.op_type())));
    for (const std::string& name : node.output()) {
      if (!name.empty() && (names_.contains(name) || initializers_.contains(name) || !lost_.insert(name).second))
        throw UserError("it is damaged: {:?} is written twice", name.substr(0, 100));
    }
    try {
      if (!is_known || !std::ranges::all_of(node.input(), [&](const std::string& name) { return find_input(name); }))
        return;
      context_.layer = layer_of(node, names_);
      context_.charge(node.input_size());
      const Call call(*file_, node, names_, context_);
      keep(call, op->second.results(call));
    } catch (const Unsupported& fault) {
      faults_.try_emplace(node.op_type(), fmt::format("{} {:?} {}", node.op_type(), node.name().substr(0, 100),
                                                      printable(fault.what())));
    }
  }

  void keep(const Call& call, const std::vector<Tensor>& results) {
    const onnx::NodeProto& node = call.node();
    for (int i = 0; i < node.output_size(); ++i) {
      if (node.output(i).empty() || !read_.contains(node.output(i))) continue;
      if (i >= std::ssize(results))
        throw Unsupported("has its output {} in use, which cnnbench does not compute", i + 1);
      if (call.find_result_shape(i).value_or(results[i].shape) != results[i].shape)
        throw Unsupported("has inputs that do not fit each other");
    }
    for (int i = 0; i < std::min<int>(node.output_size(), results.size()); ++i)
      names_[node.output(i)] = {results[i], call.result_type(i), &node};
  }

  std::string refusal() const {
    constexpr size_t kMostNames = 200;
    std::vector<std::string> sentences;
    if (!unknown_.empty())
      sentences.push_back(fmt::format("cnnbench does not have the operator{} {}", unknown_.size() > 1 ? "s" : "",
                                      fmt::join(unknown_ | std::views::take(kMostNames), ", ")));
    if (std::ranges::any_of(unknown_, [](const std::string& name) {
          return absl::StrContains(name, "QLinear") || name.ends_with("Integer");
        }))
      sentences.emplace_back("For int8, give a file in the QDQ form");
    for (const auto& [op, fault] : faults_) sentences.push_back((sentences.empty() ? "the " : "The ") + fault);
    return fmt::to_string(fmt::join(sentences, ". "));
  }

  const OnnxFile* file_;
  Context context_;
  Names names_;
  std::map<std::string_view, const onnx::TensorProto*> initializers_;
  std::set<std::string_view> read_;
  std::set<std::string_view> lost_;  // All outputs so far. Those that are not in `names_` could not be computed.
  std::set<std::string> unknown_;
  std::map<std::string, std::string> faults_;  // The first for each operator.
};

}  // namespace

PictureInput::PictureInput(const OnnxFile& file) {
  std::set<std::string_view> weights;
  for (const onnx::TensorProto& proto : file.graph().initializer()) weights.insert(proto.name());
  std::vector<const onnx::ValueInfoProto*> inputs;
  for (const onnx::ValueInfoProto& input : file.graph().input()) {
    if (!weights.contains(input.name())) inputs.push_back(&input);
  }
  if (inputs.size() != 1) {
    const auto names =
        vector_of(inputs | std::views::take(5), [](auto* input) { return input->name().substr(0, 100); });
    throw UserError("it has {} {}, and a classifier takes only the pictures", count_of(inputs.size(), "input"), names);
  }
  name = inputs[0]->name();
  const auto& type = inputs[0]->type().tensor_type();
  onnx_type = type.elem_type();
  using onnx::TensorProto;
  if (onnx_type != TensorProto::FLOAT && onnx_type != TensorProto::FLOAT16 && onnx_type != TensorProto::BFLOAT16)
    throw UserError("its input does not hold floats");

  const Shape shape =
      vector_of(type.shape().dim(), [](const auto& axis) { return std::max<int64_t>(axis.dim_value(), 0); });
  const auto unfit = [&](std::string_view need) {
    const auto text_of = [](int64_t length) { return length == 0 ? "any" : std::to_string(length); };
    return UserError("its input has the shape [{:.100}], and cnnbench gives a model {}",
                     fmt::to_string(fmt::join(vector_of(shape, text_of), ", ")), need);
  };
  if (shape.size() != 4 || (shape[1] != 3 && shape[3] != 3)) throw unfit("RGB pictures as N, 3, H, W or as N, H, W, 3");
  has_channels_last = shape[1] != 3;
  const int64_t height = shape[has_channels_last ? 1 : 2], width = shape[has_channels_last ? 2 : 3];
  constexpr int64_t kMost = 8192;
  if (height != width || height > kMost || shape[0] > kMost)
    throw unfit(fmt::format("square pictures of up to {} pixels", kMost));
  if (shape[0] > 0) batch = shape[0];
  if (height > 0) side = height;
}

Value translate(const OnnxFile& file, const Scope& net, Value images, int64_t pictures) {
  return Translation(file, net, images, pictures).run(pictures);
}

}  // namespace cnnbench::importer

namespace cnnbench {

std::vector<std::string> onnx_operators() { return vector_of(importer::all_operators() | std::views::keys); }

}  // namespace cnnbench
