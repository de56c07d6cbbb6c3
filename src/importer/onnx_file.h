#pragma once

// Reads an ONNX file and its tensors. Every failure is a UserError that gives only the cause, and the caller adds the
// file's name.

#include <filesystem>
#include <mutex>

#include <google/protobuf/arena.h>
#include <onnx/onnx_pb.h>

#include "importer/tensor.h"

namespace cnnbench::importer {

// Throws Unsupported for a type that cannot be read.
Kind kind_of(int onnx_type);

// What int8 weights allow.
enum class Int8Fit { kTooLarge, kFits, kNarrow };

class OnnxFile : public std::enable_shared_from_this<OnnxFile> {
 public:
  explicit OnnxFile(const std::filesystem::path& path);
  // Takes the bytes of a file that has no external data. Those of without_weights() need `has_weights` to be false.
  OnnxFile(std::string_view bytes, bool has_weights);

  const onnx::GraphProto& graph() const { return model_->graph(); }
  const onnx::ModelProto& model() const { return *model_; }
  int operator_set() const { return operator_set_; }
  // The nodes that the first output depends on, in their order.
  const std::vector<const onnx::NodeProto*>& needed_nodes() const { return needed_; }
  int64_t resident_bytes() const { return size_; }

  // Returns an ONNX file with the same graph. Its weights have shapes and no values.
  std::string without_weights() const;
  Tensor tensor_of(const onnx::TensorProto& proto, Context& context) const;
  // A network is built several times, so this keeps what `find` says about the weights of a node.
  Int8Fit remembered(const onnx::NodeProto& node, const std::function<Int8Fit()>& find) const;

 private:
  // read(offset, buffer) fills as much of the buffer as it can, and returns how much that is.
  void parse(const std::function<int64_t(int64_t, std::span<char>)>& read);
  void check_tensor(const onnx::TensorProto& proto) const;
  void find_needed_nodes();
  Numbers read_numbers(const onnx::TensorProto& proto) const;

  google::protobuf::Arena arena_;
  onnx::ModelProto* model_ = google::protobuf::Arena::Create<onnx::ModelProto>(&arena_);
  std::optional<std::filesystem::path> folder_;
  int64_t size_ = 0;
  bool has_weights_ = true;
  int operator_set_ = 0;
  std::vector<const onnx::NodeProto*> needed_;
  mutable std::mutex mutex_;
  mutable std::map<const onnx::NodeProto*, Int8Fit> fits_;
};

}  // namespace cnnbench::importer
