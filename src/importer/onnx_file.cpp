#include "importer/onnx_file.h"

#include <algorithm>
#include <numeric>

#include <absl/strings/numbers.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <onnx/checker.h>

#include "base/file.h"

namespace cnnbench::importer {
namespace {

namespace io = google::protobuf::io;
using onnx::TensorProto;

constexpr int kOldestOperatorSet = 7;
constexpr int kMostNodes = 200'000;

DType stored_type(int onnx_type) {
  static const std::map<int, DType> kTypes{
      {TensorProto::FLOAT, DType::kF32},  {TensorProto::FLOAT16, DType::kF16}, {TensorProto::BFLOAT16, DType::kBF16},
      {TensorProto::DOUBLE, DType::kF64}, {TensorProto::INT32, DType::kI32},   {TensorProto::INT64, DType::kI64},
      {TensorProto::UINT8, DType::kU8},   {TensorProto::INT8, DType::kI8},     {TensorProto::BOOL, DType::kU8}};
  if (kTypes.contains(onnx_type)) return kTypes.at(onnx_type);
  throw Unsupported("has the element type {}",
                    TensorProto::DataType_IsValid(onnx_type) ? TensorProto::DataType_Name(onnx_type) : "UNKNOWN");
}

Shape shape_of(const TensorProto& proto) {
  Shape shape(proto.dims().begin(), proto.dims().end());
  require_sane(shape);
  return shape;
}

// Smaller tensors may be lengths, scales or limits that the graph depends on.
bool are_weights(const TensorProto& proto) {
  constexpr double kMostOtherElements = 64;
  const int type = proto.data_type();
  return type != TensorProto::INT64 && type != TensorProto::INT32 && type != TensorProto::BOOL &&
         std::accumulate(proto.dims().begin(), proto.dims().end(), 1.0, std::multiplies()) > kMostOtherElements;
}

struct ExternalPlace {
  std::filesystem::path path;
  int64_t offset = 0;
};

// libonnx refuses a place outside the folder, and links.
ExternalPlace external_place(const TensorProto& proto, const std::optional<std::filesystem::path>& folder) {
  std::map<std::string, std::string> keys{{"offset", "0"}};
  for (const auto& entry : proto.external_data()) keys[entry.key()] = entry.value();
  ExternalPlace place;
  if (!folder || !absl::SimpleAtoi(keys["offset"], &place.offset) || place.offset < 0)
    throw UserError("the tensor {:?} has no valid place for its external data", proto.name());
  try {
    place.path = onnx::checker::resolve_external_data_location(*folder, keys["location"], "");
  } catch (const std::exception&) {
    throw UserError("its weights are in {:?}, which must be a file in the model's own folder, and not a link",
                    keys["location"]);
  }
  return place;
}

int64_t listed_elements(const TensorProto& proto) {
  return proto.data_type() == TensorProto::FLOAT    ? proto.float_data_size()
         : proto.data_type() == TensorProto::DOUBLE ? proto.double_data_size()
         : proto.data_type() == TensorProto::INT64  ? proto.int64_data_size()
                                                    : proto.int32_data_size();
}

class Reader : public io::CopyingInputStream {
 public:
  explicit Reader(std::function<int(std::span<char>)> read) : read_(std::move(read)) {}
  int Read(void* buffer, int size) override { return read_({static_cast<char*>(buffer), static_cast<size_t>(size)}); }

 private:
  std::function<int(std::span<char>)> read_;
};

}  // namespace

Kind kind_of(int onnx_type) {
  const DType dtype = stored_type(onnx_type);
  return onnx_type == TensorProto::BOOL                 ? Kind::kBool
         : dtype == DType::kU8                          ? Kind::kUnsignedByte
         : dtype == DType::kI8                          ? Kind::kSignedByte
         : dtype == DType::kI32 || dtype == DType::kI64 ? Kind::kInteger
                                                        : Kind::kFloat;
}

OnnxFile::OnnxFile(const std::filesystem::path& path) : folder_(std::filesystem::absolute(path).parent_path()) {
  const InputFile file(path);
  size_ = file.size();
  if (size_ > INT32_MAX) throw UserError("it is larger than the 2 GiB that an ONNX file can hold");
  if (is_git_lfs_pointer(file.read_start(64)))
    throw UserError("it is a Git LFS pointer, and not the model. In a clone, run 'git lfs pull' to get the model");
  parse([&](int64_t offset, std::span<char> buffer) { return file.read_at(offset, buffer); });
}

OnnxFile::OnnxFile(std::string_view bytes, bool has_weights) : size_(std::ssize(bytes)), has_weights_(has_weights) {
  parse([&](int64_t offset, std::span<char> buffer) { return bytes.copy(buffer.data(), buffer.size(), offset); });
}

void OnnxFile::parse(const std::function<int64_t(int64_t, std::span<char>)>& read) {
  // Two bytes of a file can ask for hundreds in memory, so reading stops once the messages outgrow the file.
  constexpr int64_t kSpareBytes = 256 << 20, kMostGrowth = 16;
  int64_t offset = 0;
  bool has_swollen = false;
  Reader reader([&](std::span<char> buffer) -> int {
    has_swollen = std::cmp_greater(arena_.SpaceAllocated(), kSpareBytes + kMostGrowth * offset);
    const int64_t count = has_swollen ? 0 : read(offset, buffer.first(std::min<size_t>(buffer.size(), size_ - offset)));
    offset += count;
    return count;
  });
  io::CopyingInputStreamAdaptor stream(&reader, 1 << 16);
  io::CodedInputStream coded(&stream);
  coded.SetRecursionLimit(kMaxNesting);
  const bool is_whole = model_->ParseFromCodedStream(&coded) && coded.ConsumedEntireMessage();
  if (has_swollen || graph().node_size() > kMostNodes) throw UserError("it has far more parts than any model needs");
  if (!is_whole || graph().output().empty())
    throw UserError("it is not an ONNX file, or it is damaged, cut short, or nested more than {} levels deep",
                    kMaxNesting);

  int64_t version = 0;
  for (const auto& set : model_->opset_import())
    version = set.domain().empty() || set.domain() == "ai.onnx" ? set.version() : version;
  const int newest = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at("").second;
  if (version < kOldestOperatorSet || version > newest)
    throw UserError("it has operator set {}, and cnnbench reads {} to {}", version, kOldestOperatorSet, newest);
  operator_set_ = version;

  // Some exporters write weights as Constant nodes.
  onnx::GraphProto& graph = *model_->mutable_graph();
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    if (node.domain() == "ai.onnx") node.clear_domain();
    if (node.op_type() != "Constant" || node.attribute_size() != 1 || node.output_size() != 1 ||
        !node.attribute(0).has_t() || !are_weights(node.attribute(0).t()))
      continue;
    TensorProto& moved = *graph.add_initializer() = std::move(*node.mutable_attribute(0)->mutable_t());
    moved.set_name(node.output(0));
    node.Clear();
  }
  find_needed_nodes();
}

void OnnxFile::find_needed_nodes() {
  std::set<std::string_view> wanted{graph().output(0).name()};
  for (const onnx::NodeProto& node : graph().node() | std::views::reverse) {
    const auto is_wanted = [&](const std::string& name) { return !name.empty() && wanted.contains(name); };
    if (std::ranges::none_of(node.output(), is_wanted)) continue;
    wanted.insert(node.input().begin(), node.input().end());
    needed_.push_back(&node);
  }
  std::ranges::reverse(needed_);
}

void OnnxFile::check_tensor(const TensorProto& proto) const {
  const TensorType type{stored_type(proto.data_type()), shape_of(proto)};
  if (!has_weights_ && are_weights(proto)) return;
  if (proto.data_location() == TensorProto::EXTERNAL) {
    const ExternalPlace place = external_place(proto, folder_);
    if (InputFile(place.path).size() - place.offset < type.bytes())
      throw UserError("{} is cut short", place.path.string());
  } else if (proto.has_raw_data() ? std::ssize(proto.raw_data()) != type.bytes()
                                  : listed_elements(proto) != type.elements()) {
    throw UserError("the tensor {:?} does not have the {} numbers that its shape needs", proto.name(), type.elements());
  }
}

Numbers OnnxFile::read_numbers(const TensorProto& proto) const {
  const TensorType type{stored_type(proto.data_type()), shape_of(proto)};
  if (!has_weights_ && are_weights(proto))
    throw UserError("the checkpoint's graph lacks the tensor {:?}", proto.name());
  std::string bytes;
  const void* data = proto.raw_data().data();
  if (proto.data_location() == TensorProto::EXTERNAL) {
    const ExternalPlace place = external_place(proto, folder_);
    bytes.resize(type.bytes());
    if (InputFile(place.path).read_at(place.offset, bytes) < type.bytes())
      throw UserError("{} is cut short", place.path.string());
    data = bytes.data();
  } else if (!proto.has_raw_data() && size_of(type.dtype) < 4) {
    // Each short element has an int32 of its own, and lies in the low bytes.
    for (const int32_t& word : proto.int32_data()) bytes.append(bytes_of(std::span(&word, 1)), 0, size_of(type.dtype));
    data = bytes.data();
  } else if (!proto.has_raw_data()) {
    data = std::map<DType, const void*>{{DType::kF32, proto.float_data().data()},
                                        {DType::kF64, proto.double_data().data()},
                                        {DType::kI32, proto.int32_data().data()},
                                        {DType::kI64, proto.int64_data().data()}}
               .at(type.dtype);
  }
  Numbers numbers(type.elements());
  load_elements(type.dtype, data, numbers);
  return numbers;
}

Tensor OnnxFile::tensor_of(const TensorProto& proto, Context& context) const {
  check_tensor(proto);
  const Kind kind = kind_of(proto.data_type());
  if (!are_weights(proto)) return known(context, shape_of(proto), read_numbers(proto), kind);
  const auto read = [file = shared_from_this(), &proto] {
    return std::make_shared<const Numbers>(file->read_numbers(proto));
  };
  return {&context, shape_of(proto), kind, Constant{.read = read, .is_weights = true}};
}

std::string OnnxFile::without_weights() const {
  onnx::ModelProto copy;
  copy.set_ir_version(model_->ir_version());
  copy.add_opset_import()->set_version(operator_set_);
  onnx::GraphProto& bare = *copy.mutable_graph();
  *bare.mutable_input() = graph().input();
  *bare.add_output() = graph().output(0);
  std::set<std::string_view> names;
  for (const onnx::NodeProto* node : needed_) {
    onnx::NodeProto& own = *bare.add_node() = *node;
    own.clear_doc_string();
    own.clear_metadata_props();
    names.insert(node->input().begin(), node->input().end());
  }
  for (const TensorProto& proto : graph().initializer()) {
    TensorProto& own = *bare.add_initializer();
    if (names.contains(proto.name()) && !are_weights(proto) && proto.data_location() != TensorProto::EXTERNAL) {
      own = proto;
      continue;
    }
    own.set_name(proto.name());
    own.set_data_type(proto.data_type());
    *own.mutable_dims() = proto.dims();
    if (!names.contains(proto.name()) || are_weights(proto)) continue;
    const ExternalPlace place = external_place(proto, folder_);
    own.mutable_raw_data()->resize(TensorType{stored_type(proto.data_type()), shape_of(proto)}.bytes());
    InputFile(place.path).read_at(place.offset, *own.mutable_raw_data());
  }
  return copy.SerializeAsString();
}

Int8Fit OnnxFile::remembered(const onnx::NodeProto& node, const std::function<Int8Fit()>& find) const {
  const std::scoped_lock lock(mutex_);
  return fits_.contains(&node) ? fits_.at(&node) : fits_.emplace(&node, find()).first->second;
}

}  // namespace cnnbench::importer
