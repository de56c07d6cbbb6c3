#include "support/onnx_text.h"

#include <set>

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <onnx/defs/parser.h>

#include "base/random.h"

namespace cnnbench {
namespace {

void add_initializer(const std::string& name, onnx::GraphProto& graph) {
  const bool is_level = name == "scale" || name == "zero";
  if (!is_level && (name.size() < 2 || name[1] != '_')) return;
  onnx::TensorProto& tensor = *graph.add_initializer();
  tensor.set_name(name);
  tensor.set_data_type(name == "zero" ? tensor.INT8 : name[0] == 'i' ? tensor.INT64 : tensor.FLOAT);
  if (is_level) return name == "zero" ? tensor.add_int32_data(0) : tensor.add_float_data(0.02F);
  int64_t size = 1;
  for (const std::string_view word : absl::StrSplit(std::string_view(name).substr(2), '_')) {
    const int64_t number = std::stoll(absl::StrReplaceAll(word, {{"m", "-"}}));
    name[0] == 'i' ? tensor.add_int64_data(number) : (tensor.add_dims(number), void(size *= number));
  }
  if (name[0] == 'i') return tensor.add_dims(tensor.int64_data_size());
  for (Random random = Random(1) / name; size > 0; --size)
    tensor.add_float_data((name[0] == 'v') + random.uniform(-0.4, 0.4));
}

}  // namespace

std::string onnx_file(const std::string& nodes, const std::string& input) {
  const std::string text =
      fmt::format(R"(<ir_version: 8, opset_import: ["": 17]> m ({}) => (float logits) {{ {} }})", input, nodes);
  onnx::ModelProto model;
  if (const auto status = onnx::OnnxParser(text.c_str()).Parse(model); !status.IsOK())
    throw std::logic_error(status.ErrorMessage());
  std::set<std::string> names;
  for (const onnx::NodeProto& node : model.graph().node()) names.insert(node.input().begin(), node.input().end());
  for (const std::string& name : names) add_initializer(name, *model.mutable_graph());
  return model.SerializeAsString();
}

}  // namespace cnnbench
