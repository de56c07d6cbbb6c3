#include "data/flowers.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include <matio.h>
#include <zlib.h>

#include "base/error.h"
#include "base/file.h"
#include "base/lists.h"
#include "base/text.h"
#include "data/folders/picture_files.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxMatBytes = 1 << 20;  // The published files have 15 KB.
constexpr size_t kMaxMatNumbers = 1 << 20;

template <class T>
std::vector<double> numbers_in(const matvar_t& variable) {
  const std::span numbers(static_cast<const T*>(variable.data), variable.nbytes / sizeof(T));
  return {numbers.begin(), numbers.end()};
}

std::vector<double> numbers_in(const matvar_t& variable) {
  if (variable.data == nullptr || variable.isComplex != 0) return {};
  // clang-format off
  switch (variable.class_type) {
    case MAT_C_DOUBLE: return numbers_in<double>(variable);
    case MAT_C_SINGLE: return numbers_in<float>(variable);
    case MAT_C_INT8: return numbers_in<int8_t>(variable);
    case MAT_C_UINT8: return numbers_in<uint8_t>(variable);
    case MAT_C_INT16: return numbers_in<int16_t>(variable);
    case MAT_C_UINT16: return numbers_in<uint16_t>(variable);
    case MAT_C_INT32: return numbers_in<int32_t>(variable);
    case MAT_C_UINT32: return numbers_in<uint32_t>(variable);
    case MAT_C_INT64: return numbers_in<int64_t>(variable);
    case MAT_C_UINT64: return numbers_in<uint64_t>(variable);
    default: return {};
  }
  // clang-format on
}

// The library recurses into cells and structs to any depth, which can overflow the stack. So files that have any are
// refused first.
void require_flat_variables(const fs::path& path) {
  constexpr size_t kHeaderBytes = 128, kTagBytes = 8, kClassOffset = 16;
  const std::string bytes = read_file(path);
  if (bytes.size() < kHeaderBytes || bytes.compare(kHeaderBytes - 4, 4, "\0\1IM", 4) != 0)
    throw UserError("{} is not a MAT-file of version 5 to 7, as the published one is. Download it again.",
                    path.string());
  for (size_t at = kHeaderBytes; at + kTagBytes + kClassOffset < bytes.size();) {
    std::array<uint32_t, 2> tag{};  // The type and the size.
    std::memcpy(tag.data(), &bytes[at], kTagBytes);
    std::array<Bytef, kClassOffset + 1> start{};
    std::memcpy(start.data(), &bytes[at], start.size());
    at += kTagBytes;
    uLongf wanted = start.size();
    if (tag[0] == MAT_T_COMPRESSED)
      uncompress(start.data(), &wanted, reinterpret_cast<const Bytef*>(&bytes[at]), bytes.size() - at);
    if (start[kClassOffset] < MAT_C_CHAR || start[kClassOffset] > MAT_C_UINT64)
      throw UserError("{} is damaged, or nests cells or structs. It may hold only plain arrays.", path.string());
    at += tag[1];
  }
}

std::vector<int64_t> read_mat_list(const fs::path& path, const char* name) {
  if (InputFile(path).size() > kMaxMatBytes)
    throw UserError("{} is larger than the limit of {}.", path.string(), format_bytes(kMaxMatBytes));
  require_flat_variables(path);
  static thread_local bool has_complained;
  has_complained = false;
  Mat_LogInitFunc("cnnbench", [](int, const char*) { has_complained = true; });
  const std::unique_ptr<mat_t, decltype(&Mat_Close)> file(Mat_Open(path.c_str(), MAT_ACC_RDONLY), Mat_Close);
  if (!file) throw UserError("{} is not a MAT-file. Download it again.", path.string());

  const std::unique_ptr<matvar_t, decltype(&Mat_VarFree)> variable(Mat_VarReadInfo(file.get(), name), Mat_VarFree);
  const bool is_small = variable && variable->rank == 2 && variable->dims[0] <= kMaxMatNumbers &&
                        variable->dims[1] <= kMaxMatNumbers && variable->dims[0] * variable->dims[1] <= kMaxMatNumbers;
  const bool is_read = is_small && Mat_VarReadDataAll(file.get(), variable.get()) == 0 && !has_complained;
  std::vector<int64_t> list;
  for (const double number : is_read ? numbers_in(*variable) : std::vector<double>()) {
    if (number != std::floor(number) || std::abs(number) > kMaxMatNumbers)
      throw UserError("{} has {} in '{}', which may hold only small whole numbers.", path.string(), number, name);
    list.push_back(static_cast<int64_t>(number));
  }
  if (list.empty()) throw UserError("{} is damaged: it has no list of numbers named '{}'.", path.string(), name);
  return list;
}

std::string flower_file(int64_t number) { return fmt::format("image_{:05}.jpg", number); }

fs::path pictures_folder(const fs::path& folder, std::span<const int64_t> numbers) {
  for (const fs::path& place : {folder / "jpg", folder / "102flowers/jpg", folder}) {
    if (std::ranges::any_of(numbers, [&](int64_t number) { return fs::exists(place / flower_file(number)); }))
      return place;
  }
  throw UserError("{} has no jpg/{}. Unpack 102flowers.tgz there.", folder.string(), flower_file(numbers[0]));
}

}  // namespace

std::optional<fs::path> find_flowers_folder(const fs::path& folder) {
  for (const fs::path& place : {folder, folder / "flowers-102"}) {
    const bool has_lists = fs::exists(place / "imagelabels.mat") || fs::exists(place / "setid.mat");
    // Some users sort the pictures into class folders.
    if (has_lists && !fs::is_directory(place / "train")) return place;
  }
  return std::nullopt;
}

std::vector<std::string> flower_names() {
  return vector_of(std::views::iota(1, 103), [](int label) { return std::to_string(label); });
}

std::unique_ptr<Source> open_flowers(const DataSet& data, Split split) {
  const fs::path labels_file = data.folder / "imagelabels.mat", splits_file = data.folder / "setid.mat";
  const std::vector<int64_t> labels = read_mat_list(labels_file, "labels");
  const std::vector<int64_t> numbers = read_mat_list(splits_file, split == Split::kTraining ? "tstid" : "trnid");
  const fs::path folder = pictures_folder(data.folder, numbers);
  auto source = std::make_unique<PictureFiles>();
  for (const int64_t number : numbers) {
    if (number < 1 || number > std::ssize(labels)) {
      throw UserError("{} lists picture {}, but {} has labels for 1 to {}.", splits_file.string(), number,
                      labels_file.string(), labels.size());
    }
    try {
      source->add(folder / flower_file(number), data.labels.from_stored(labels[number - 1]));
    } catch (const UserError& error) {
      data.refuse(fmt::format("{}: picture {} {}.", labels_file.string(), number, error.what()));
    }
  }
  return source;
}

}  // namespace cnnbench
