#include "report/read/op_names.h"

#include <absl/strings/strip.h>
#include <re2/re2.h>

namespace cnnbench {

std::string class_of_op(std::string_view op) {
  // The first matching pattern wins.
  static const std::pair<RE2, const char*> kClasses[] = {
      {R"((?i)(conv\dd|convolution|depthwise).*(backprop|backward))", "convolution backward"},
      {R"((?i)conv\dd|convolution|depthwise)", "convolution forward"},
      {R"((?i)batch_?norm|AssignMovingAvg)", "batch norm"},
      {R"((?i)matmul|linear$|addmm|::b?mm$|MmBackward)", "matrix product"},
      {R"((?i)pool)", "pooling"},
      {R"((?i)relu|threshold|hardtanh)", "activation"},
      {R"(^(Resource)?Apply|^Optimizer\.)", "optimiser"},
      {R"((?i)softmax|cross_?entropy|nll_?loss)", "loss"},
      {R"((?i)all_?reduce|horovod|nccl|collective|c10d)", "communication"},
      {R"(IteratorGetNext|DataLoader)", "input"},
      {R"((?i)reorder|transpose|MklToTf|^Cast$|::(to|_to_copy|contiguous)$|memcpy)", "layout and casts"},
  };
  for (const auto& [pattern, name] : kClasses) {
    if (RE2::PartialMatch(op, pattern)) return name;
  }
  return kOtherOps;
}

std::string plain_op_name(std::string_view op) {
  for (const char* mark : {"_", "Mkl", "Native"}) absl::ConsumePrefix(&op, mark);
  return std::string(op);
}

std::string block_of_layer(std::string_view layer) {
  const size_t slash = layer.find('/');
  return std::string(slash == std::string_view::npos ? layer : layer.substr(0, layer.find('/', slash + 1)));
}

}  // namespace cnnbench
