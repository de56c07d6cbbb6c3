#include "data/cifar.h"

#include <algorithm>

#include <absl/strings/str_split.h>

#include "base/error.h"
#include "base/file.h"
#include "base/random.h"
#include "data/pickle.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;
using Kind = Pickle::Object::Kind;

constexpr size_t kPictureBytes = 3 * kCifarSide * kCifarSide;

struct CifarFile {
  std::string name;
  std::string planes;  // The planes of all pictures, one after the other.
  std::vector<int64_t> labels;
};

// Each record is a label byte and a picture. CIFAR-100 has the byte of the coarse label before them.
CifarFile parse_binary(std::string_view bytes, size_t label_bytes) {
  if (bytes.size() % (label_bytes + kPictureBytes) != 0) throw UserError("it ends inside a picture");
  CifarFile file;
  file.planes.reserve(bytes.size());
  for (; !bytes.empty(); bytes.remove_prefix(label_bytes + kPictureBytes)) {
    file.labels.push_back(static_cast<uint8_t>(bytes[label_bytes - 1]));
    file.planes += bytes.substr(label_bytes, kPictureBytes);
  }
  return file;
}

// A NumPy array of bytes with a row for each picture.
std::string rows_of(const Pickle& pickle, const Pickle::Object& array, size_t rows) {
  // _frombuffer(bytes, type, shape, order), or _reconstruct() with the state (version, shape, type, is Fortran, bytes).
  const bool from_buffer = pickle.item(array, 0).text == "_frombuffer";
  const Pickle::Object& fields = pickle.item(array, from_buffer ? 1 : 2);
  const Pickle::Object& type = pickle.item(fields, from_buffer ? 1 : 2);
  const Pickle::Object& shape = pickle.item(fields, from_buffer ? 2 : 1);
  std::string bytes = pickle.bytes_in(pickle.item(fields, from_buffer ? 0 : 4));
  if (pickle.item(pickle.item(type, 1), 0).text != "u1" || shape.items.size() != 2 ||
      pickle.item(shape, 1).number != kPictureBytes || bytes.size() != rows * kPictureBytes) {
    throw UserError("'data' is not {} bytes for each of the {} labels", kPictureBytes, rows);
  }
  const Pickle::Object& order = pickle.item(fields, 3);
  if (order.text != "F" && order.number == 0) return bytes;
  std::string transposed(bytes.size(), '\0');
  for (size_t i = 0; i < bytes.size(); ++i) transposed[i % rows * kPictureBytes + i / rows] = bytes[i];
  return transposed;
}

CifarFile parse_pickle(std::string_view bytes, std::string_view labels_key) {
  const Pickle pickle(bytes);
  CifarFile file;
  const Pickle::Object& labels = pickle.value_of(pickle.root(), labels_key);
  for (size_t i = 0; i < labels.items.size(); ++i) {
    if (pickle.item(labels, i).kind != Kind::kNumber)
      throw UserError("'{}' is not a list of whole numbers", labels_key);
    file.labels.push_back(pickle.item(labels, i).number);
  }
  file.planes = rows_of(pickle, pickle.value_of(pickle.root(), "data"), file.labels.size());
  return file;
}

fs::path path_of(const fs::path& folder, const std::string& name) {
  return fs::exists(folder / (name + ".bin")) ? folder / (name + ".bin") : folder / name;
}

std::vector<std::string> files_of(DataFormat format, Split split) {
  if (format == DataFormat::kCifar100) return {split == Split::kTraining ? "train" : "test"};
  if (split == Split::kValidation) return {"test_batch"};
  return {"data_batch_1", "data_batch_2", "data_batch_3", "data_batch_4", "data_batch_5"};
}

// The files "train" and "test" could be anything, so CIFAR-100 is known by the file with its names.
std::vector<std::string> cifar100_class_names(const fs::path& folder) {
  const fs::path list = folder / "fine_label_names.txt", meta = folder / "meta";
  if (fs::is_regular_file(list))
    return absl::StrSplit(read_text_file(list), absl::ByAnyChar("\r\n"), absl::SkipWhitespace());
  if (!fs::is_regular_file(meta)) return {};
  const std::string bytes = read_file(meta);
  try {
    const Pickle pickle(bytes);
    const Pickle::Object& names = pickle.value_of(pickle.root(), "fine_label_names");
    std::vector<std::string> texts(names.items.size());
    for (size_t i = 0; i < texts.size(); ++i) texts[i] = pickle.bytes_in(pickle.item(names, i));
    return texts;
  } catch (const UserError&) {
    return {};
  }
}

CifarFile read_cifar_file(const fs::path& path, DataFormat format) {
  const bool has_100 = format == DataFormat::kCifar100;
  const std::string bytes = read_file(path);
  try {
    if (bytes.empty()) throw UserError("it is empty");
    // No pickle starts with a byte as low as a label.
    CifarFile file = static_cast<uint8_t>(bytes[0]) < ' ' ? parse_binary(bytes, has_100 ? 2 : 1)
                                                          : parse_pickle(bytes, has_100 ? "fine_labels" : "labels");
    if (file.labels.empty()) throw UserError("it has no pictures");
    file.name = path;
    return file;
  } catch (const UserError& error) {
    throw UserError("{} is not a whole CIFAR-{} file: {}.", path.string(), has_100 ? 100 : 10, error.what());
  }
}

class CifarSource : public Source {
 public:
  void add(CifarFile file, const Labels& labels) {
    for (size_t i = 0; i < file.labels.size(); ++i) {
      try {
        file.labels[i] = labels.from_stored(file.labels[i]);
      } catch (const UserError& error) {
        throw UserError("{}: picture {} {}.", file.name, i, error.what());
      }
    }
    for (size_t i = 0; i < file.labels.size(); ++i) places_.emplace_back(files_.size(), i);
    files_.push_back(std::move(file));
  }

  int64_t size() const override { return places_.size(); }
  int64_t stored_bytes() const override { return size() * kPictureBytes; }
  int64_t resident_bytes() const override { return stored_bytes(); }

  uint64_t fingerprint() const override {
    Random hash(0);
    for (const auto& [file, picture] : places_) hash = hash / (files_[file].labels[picture] - files_[0].labels[0]);
    return hash.bits();
  }

  void read(int64_t index, Example& example) const override {
    const auto [file, picture] = places_[index];
    example.picture.assign(files_[file].planes, picture * kPictureBytes, kPictureBytes);
    example.label = static_cast<int32_t>(files_[file].labels[picture]);
    example.is_cifar_planes = true;
  }

  std::string locate(int64_t index) const override {
    return fmt::format("{}, picture {}", files_[places_[index].first].name, places_[index].second);
  }

 private:
  std::vector<CifarFile> files_;
  std::vector<std::pair<size_t, size_t>> places_;  // For each example, its file and its index in that file.
};

}  // namespace

std::optional<DataSet> find_cifar(const fs::path& folder, const DataRequest& request) {
  const auto has_files = [](const DataSet& data) {
    return has_cifar_split(data, Split::kTraining) || has_cifar_split(data, Split::kValidation);
  };
  for (const fs::path& place : {folder, folder / "cifar-10-batches-py", folder / "cifar-10-batches-bin"}) {
    DataSet data{request, place, DataFormat::kCifar10};
    data.class_names = {"airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"};
    if (has_files(data)) return data;
  }
  for (const fs::path& place : {folder, folder / "cifar-100-python", folder / "cifar-100-binary"}) {
    DataSet data{request, place, DataFormat::kCifar100};
    if (has_files(data)) data.class_names = cifar100_class_names(place);
    if (!data.class_names.empty()) return data;
  }
  return std::nullopt;
}

bool has_cifar_split(const DataSet& data, Split split) {
  return fs::is_regular_file(path_of(data.folder, files_of(data.format, split)[0]));
}

std::unique_ptr<Source> open_cifar(const DataSet& data, Split split) {
  auto source = std::make_unique<CifarSource>();
  for (const std::string& name : files_of(data.format, split)) {
    try {
      source->add(read_cifar_file(path_of(data.folder, name), data.format), data.labels);
    } catch (const UserError& error) {
      data.refuse(error.what());
    }
  }
  return source;
}

}  // namespace cnnbench
