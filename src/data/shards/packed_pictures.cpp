#include "data/shards/packed_pictures.h"

#include <absl/crc/crc32c.h>
#include <fmt/ranges.h>

#include "base/random.h"
#include "base/text.h"
#include "data/base/class_lookup.h"
#include "data/shards/indexed_shards.h"

namespace cnnbench {
namespace {

class PackedPictures : public Source {
 public:
  PackedPictures(const std::vector<std::filesystem::path>& paths, const ShardFormat& format, const DataSet& data)
      : shards_(paths, format, data), labels_(data.labels), stored_names_(data.stored_names), classes_(data) {}

  int64_t size() const override { return shards_.examples(); }
  bool is_packed() const override { return true; }
  int64_t resident_bytes() const override { return size() * sizeof(PackedPicture); }

  int32_t label(int64_t index) const override {
    const auto [in, number] = shards_.place_of(index);
    const auto stored = in.entry<PackedPicture>(number).label;
    try {
      return stored_names_.empty() ? labels_.from_stored(stored) : classes_.label_of(stored_names_[stored]);
    } catch (const UserError& error) {
      throw UserError("{} {}.", locate(index), error.what());
    }
  }

  void read(int64_t index, Example& example) const override {
    const auto [in, number] = shards_.place_of(index);
    const auto picture = in.entry<PackedPicture>(number);
    example.label = label(index);
    example.fault =
        picture.extent.size > kMaxReadBytes ? "it is larger than the limit of " + format_bytes(kMaxReadBytes) : "";
    if (!example.fault.empty()) return;
    in.shard->read([&](const InputFile& file) {
      const bool is_whole =
          read_extent(file, picture.extent, example.picture) &&
          (picture.checksum == 0 || absl::ComputeCrc32c(example.picture) == absl::crc32c_t{picture.checksum});
      if (!is_whole) throw UserError("{} is damaged. Copy this shard again.", locate(index));
    });
  }

  void prefetch(int64_t index) const override {
    const auto [in, number] = shards_.place_of(index);
    const FileExtent extent = in.entry<PackedPicture>(number).extent;
    if (extent.size <= kMaxReadBytes) in.shard->prefetch(extent.offset, extent.stored_bytes);
  }

  std::string locate(int64_t index) const override {
    const auto [in, number] = shards_.place_of(index);
    return fmt::format("{}, example {}", in.shard->path().string(), number);
  }

  int64_t stored_bytes() const override {
    int64_t bytes = 0;
    for_each_picture([&](const PackedPicture& picture) { bytes += picture.extent.size; });
    return bytes;
  }

  uint64_t fingerprint() const override {
    Random hash(0);
    for_each_picture([&](const PackedPicture& picture) { hash = hash / int64_t{picture.extent.size} / picture.label; });
    return hash.bits();
  }

 private:
  void for_each_picture(absl::FunctionRef<void(const PackedPicture&)> visit) const {
    for (const auto& shard : shards_.all()) {
      for (int64_t i = 0; i < shard.count<PackedPicture>(); ++i) visit(shard.entry<PackedPicture>(i));
    }
  }

  IndexedShards shards_;
  Labels labels_;
  std::vector<std::string> stored_names_;
  ClassLookup classes_;
};

}  // namespace

StoredLabels::StoredLabels(std::span<const std::string> stored_names) {
  for (const std::string& name : stored_names) numbers_.emplace(name, numbers_.size());
}

int32_t StoredLabels::of_number(int64_t number) const {
  if (number == -1) throw UserError("has the label -1, which means that its class is not published");
  if (!std::in_range<int32_t>(number)) throw UserError("has the label {}, which is too large for a class", number);
  if (!numbers_.empty() && (number < 0 || number >= std::ssize(numbers_)))
    throw UserError("has the label {}, but the data names only the classes 0 to {}", number, numbers_.size() - 1);
  return static_cast<int32_t>(number);
}

int32_t StoredLabels::of_name(std::string_view name) const {
  if (const auto found = numbers_.find(name); found != numbers_.end()) return found->second;
  if (!numbers_.empty()) throw UserError("has the class {:?}, which is not a class of the training data", name);
  throw UserError("has the class {:?}. List the classes in classnames.txt beside the shards, one on each line", name);
}

std::unique_ptr<Source> open_packed_pictures(const std::vector<std::filesystem::path>& shards, ShardFormat format,
                                             const DataSet& data) {
  format.key += fmt::format("{}", data.stored_names);
  format.entry_bytes = sizeof(PackedPicture);
  return std::make_unique<PackedPictures>(shards, format, data);
}

}  // namespace cnnbench
