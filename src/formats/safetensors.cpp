#include "formats/safetensors.h"

#include <algorithm>
#include <optional>

#include <absl/strings/ascii.h>

#include "base/json.h"

namespace cnnbench {
namespace {

using Json = nlohmann::json;

constexpr int64_t kLengthBytes = 8;
constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.
constexpr int64_t kPieceBytes = 1 << 20;
constexpr const char* kMetadataKey = "__metadata__";

std::string spelling_of(DType dtype) { return absl::AsciiStrToUpper(name_of(dtype)); }

std::optional<DType> float_type(const std::string& spelling) {
  for (const DType dtype : {DType::kF32, DType::kBF16, DType::kF16, DType::kF64}) {
    if (spelling == spelling_of(dtype)) return dtype;
  }
  return std::nullopt;
}

// Other types are never read, so only their place in the file is checked.
bool has_its_size(const SafetensorsFile::Entry& entry) {
  const std::optional<DType> dtype = float_type(entry.dtype);
  int64_t bytes = dtype ? size_of(*dtype) : 0;
  for (const int64_t length : entry.shape) {
    if (length < 0 || __builtin_mul_overflow(bytes, length, &bytes)) return false;
  }
  return !dtype || bytes == entry.end - entry.begin;
}

Json parse_header(const std::filesystem::path& path, std::string_view text) try {
  return parse_json(text);
} catch (const UserError& error) {
  throw DamagedFile(path, fmt::format("it has no valid safetensors header, as {}", error.what()));
}

}  // namespace

SafetensorsFile::SafetensorsFile(const std::filesystem::path& path) : file_(path) {
  uint64_t length = 0;
  file_.read_at(0, {reinterpret_cast<char*>(&length), kLengthBytes});
  if (length > kMaxHeaderBytes) throw DamagedFile(path, "it does not start with a safetensors header");
  const int64_t data_start = kLengthBytes + static_cast<int64_t>(length);
  const int64_t data_bytes = file_.size() - data_start;
  if (data_bytes < 0) throw DamagedFile(path, "it is cut off");
  std::string text(length, '\0');
  file_.read_at(kLengthBytes, text);

  try {
    const Json header = parse_header(path, text);
    for (const auto& [name, value] : header.get_ref<const Json::object_t&>()) {
      if (name == kMetadataKey) {
        if (!value.is_null()) metadata_ = value.get<Metadata>();
        continue;
      }
      const auto [begin, end] = value.at("data_offsets").get<std::pair<int64_t, int64_t>>();
      if (end > data_bytes) throw DamagedFile(path, "it is cut off");
      if (begin < 0 || begin > end) throw DamagedFile(path, name + " has invalid data offsets");
      const Entry entry{value.at("dtype"), value.at("shape"), data_start + begin, data_start + end};
      if (!has_its_size(entry)) throw DamagedFile(path, "the size of " + name + " does not fit its shape");
      tensors_.emplace(name, entry);
    }
  } catch (const Json::exception&) {
    throw DamagedFile(path, "it has no valid safetensors header");
  }
}

void SafetensorsFile::read_bytes(const std::string& name, ByteSink sink) const {
  const Entry& entry = tensors_.at(name);
  std::string piece;
  for (int64_t offset = entry.begin; offset < entry.end; offset += kPieceBytes) {
    piece.resize(std::min(kPieceBytes, entry.end - offset));
    if (file_.read_at(offset, piece) < std::ssize(piece)) throw DamagedFile(path(), "it is cut off");
    sink(piece);
  }
}

std::vector<float> SafetensorsFile::read_floats(const std::string& name) const {
  const Entry& entry = tensors_.at(name);
  const std::optional<DType> dtype = float_type(entry.dtype);
  if (!dtype)
    throw UserError("{} holds {} as {}, which is not a floating-point type that cnnbench reads.", path().string(), name,
                    entry.dtype);
  std::vector<float> values((entry.end - entry.begin) / size_of(*dtype));
  std::span<float> rest = values;
  read_bytes(name, [&](std::string_view piece) {
    const size_t count = piece.size() / size_of(*dtype);
    load_elements(*dtype, piece.data(), rest.first(count));  // NOLINT(bugprone-suspicious-stringview-data-usage)
    rest = rest.subspan(count);
  });
  return values;
}

void write_safetensors(const std::filesystem::path& path, const Metadata& metadata,
                       const std::map<std::string, TensorToWrite>& tensors) {
  Json header{{kMetadataKey, metadata}};
  int64_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    header[name] = {{"dtype", spelling_of(tensor.type.dtype)},
                    {"shape", tensor.type.shape},
                    {"data_offsets", {offset, offset + tensor.type.bytes()}}};
    offset += tensor.type.bytes();
  }
  std::string text = header.dump();
  text.resize(round_up(text.size(), kLengthBytes), ' ');
  const uint64_t length = text.size();

  AtomicFile file(path);
  file.write(bytes_of(std::span(&length, 1)));
  file.write(text);
  for (const auto& [name, tensor] : tensors) tensor.give_bytes([&](std::string_view piece) { file.write(piece); });
  file.commit();
}

}  // namespace cnnbench
