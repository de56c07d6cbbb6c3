#include "data/cifar.h"

#include <algorithm>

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

// Each record is a label byte and a picture.
CifarFile parse_binary(std::string_view bytes) {
  if (bytes.size() % (1 + kPictureBytes) != 0) throw UserError("it ends inside a picture");
  CifarFile file;
  for (; !bytes.empty(); bytes.remove_prefix(1 + kPictureBytes)) {
    file.labels.push_back(static_cast<uint8_t>(bytes[0]));
    file.planes += bytes.substr(1, kPictureBytes);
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

CifarFile parse_pickle(std::string_view bytes) {
  const Pickle pickle(bytes);
  CifarFile file;
  const Pickle::Object& labels = pickle.value_of(pickle.root(), "labels");
  for (size_t i = 0; i < labels.items.size(); ++i) {
    if (pickle.item(labels, i).kind != Kind::kNumber) throw UserError("'labels' is not a list of whole numbers");
    file.labels.push_back(pickle.item(labels, i).number);
  }
  file.planes = rows_of(pickle, pickle.value_of(pickle.root(), "data"), file.labels.size());
  return file;
}

fs::path path_of(const fs::path& folder, const std::string& name) {
  return fs::exists(folder / (name + ".bin")) ? folder / (name + ".bin") : folder / name;
}

CifarFile read_cifar_file(const fs::path& path) {
  const std::string bytes = read_file(path);
  try {
    if (bytes.empty()) throw UserError("it is empty");
    // No pickle starts with a byte as low as a label.
    CifarFile file = static_cast<uint8_t>(bytes[0]) < ' ' ? parse_binary(bytes) : parse_pickle(bytes);
    if (file.labels.empty()) throw UserError("it has no pictures");
    file.name = path;
    return file;
  } catch (const UserError& error) {
    throw UserError("{} is not a whole CIFAR-10 file: {}.", path.string(), error.what());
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

std::optional<fs::path> find_cifar_folder(const fs::path& folder) {
  for (const fs::path& place : {folder, folder / "cifar-10-batches-py", folder / "cifar-10-batches-bin"}) {
    if (fs::exists(path_of(place, "data_batch_1")) || fs::exists(path_of(place, "test_batch"))) return place;
  }
  return std::nullopt;
}

std::vector<std::string> cifar_class_names() {
  return {"airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"};
}

bool has_cifar_split(const DataSet& data, Split split) {
  return fs::exists(path_of(data.folder, split == Split::kTraining ? "data_batch_1" : "test_batch"));
}

std::unique_ptr<Source> open_cifar(const DataSet& data, Split split) {
  auto source = std::make_unique<CifarSource>();
  for (int number = 1; number <= (split == Split::kTraining ? 5 : 1); ++number) {
    const std::string name = split == Split::kTraining ? fmt::format("data_batch_{}", number) : "test_batch";
    try {
      source->add(read_cifar_file(path_of(data.folder, name)), data.labels);
    } catch (const UserError& error) {
      data.refuse(error.what());
    }
  }
  return source;
}

}  // namespace cnnbench
