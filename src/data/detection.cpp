// Recognises the format of a data folder. docs/data.md lists the rules.

#include <algorithm>
#include <ranges>

#include "data/cifar.h"
#include "data/data_set.h"
#include "data/flowers.h"
#include "data/folders/class_folders.h"
#include "data/folders/layout.h"
#include "data/folders/picture_files.h"
#include "data/manifest.h"
#include "data/shards/parquet.h"
#include "data/shards/shard_names.h"
#include "data/shards/webdataset.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

// Recognises every format except picture files. The fields of a container are not chosen yet.
std::optional<DataSet> find_packed(const fs::path& folder, const DataRequest& request) {
  if (fs::exists(folder / kUnfinishedFolder))
    throw UserError("the conversion into {} has not finished. Run 'cnnbench data convert' again.", folder.string());
  std::optional<ShardFiles> shards = find_shards(folder);
  // Beside pictures, a Parquet file is their table, and a stray shard is no data set.
  const bool is_doubtful = shards && (shards->is_bare || shards->container == Container::kParquet);
  if (shards && !(is_doubtful && std::ranges::any_of(folders_in(folder), [&](const std::string& name) {
                    return !has_any_word(name, {"assets", "docs", "figures"}) && find_a_picture(folder / name);
                  }))) {
    constexpr std::array kFormats{DataFormat::kRecords, DataFormat::kWebDataset, DataFormat::kParquet};
    const DataFormat format = kFormats[static_cast<size_t>(shards->container)];
    return DataSet{.request = request, .folder = folder, .format = format, .shards = std::move(*shards)};
  }
  if (std::optional<DataSet> cifar = find_cifar(folder, request)) return cifar;
  if (const auto flowers = find_flowers_folder(folder))
    return DataSet{request, *flowers, DataFormat::kFlowers, flower_names(), 1};
  return std::nullopt;
}

// Looks through folders that hold only one other folder. A single class stays where it is.
fs::path unwrapped(const fs::path& folder) {
  const fs::path last = innermost_folder(folder);
  fs::path inner = folder;
  for (const fs::path& name : last.lexically_relative(folder)) {
    if (name == ".") break;
    if (const auto split = split_in(name.native()); split && split->rest.empty()) return inner;
    inner /= name;
  }
  return folders_in(last).size() > 1 ? last : folder;
}

// The hub keeps shards in a folder such as data/, or in one folder for each variant of a set.
std::optional<DataSet> find_packed_deeper(const fs::path& folder, const DataRequest& request, int levels) {
  std::vector<DataSet> found;
  for (const std::string& name : folders_in(folder)) {
    std::optional<DataSet> data = find_packed(folder / name, request);
    if (!data && levels > 1) data = find_packed_deeper(folder / name, request, levels - 1);
    if (data) found.push_back(std::move(*data));
  }
  if (found.size() < 2) return found.empty() ? std::nullopt : std::optional(std::move(found[0]));
  constexpr size_t kMostListed = 5;
  std::string commands;
  for (const DataSet& data : found | std::views::take(kMostListed)) commands += request.command_line({data.folder});
  throw UserError("{} holds {} data sets. Choose one:{}", folder.string(), found.size(), commands);
}

// A few pictures may only illustrate a set of shards.
bool has_picture_folders(const fs::path& folder) {
  int count = 0;
  return std::ranges::any_of(folders_in(folder), [&](const std::string& name) {
    return find_a_picture(folder / name) && (++count > 1 || split_in(name));
  });
}

DataSet recognise(const DataRequest& request) {
  const fs::path inner = unwrapped(request.folder);
  if (!request.has_table()) {
    for (const fs::path& folder : std::set{request.folder, inner}) {
      if (std::optional<DataSet> data = find_packed(folder, request)) return std::move(*data);
    }
    if (!has_picture_folders(inner)) {
      if (std::optional<DataSet> data = find_packed_deeper(inner, request, 3)) return std::move(*data);
    }
  }
  // A table may name the pictures that lie beside the inner folder.
  const bool goes_in = !has_loose_pictures(request.folder) || !request.has_table();
  return {request, goes_in ? inner : request.folder, DataFormat::kPictureFiles};
}

void require_flags_to_apply(const DataSet& data) {
  const DataRequest& request = data.request;
  const bool has_features = data.format == DataFormat::kRecords || data.format == DataFormat::kWebDataset ||
                            data.format == DataFormat::kParquet;
  if (!has_features && !(request.image_feature.empty() && request.label_feature.empty())) {
    throw UserError("--image_feature and --label_feature are for TFRecords, WebDataset and Parquet, but {} holds {}.",
                    data.folder.string(), name_of(data.format));
  }
  if (!request.label_column.empty() && !request.has_table() && data.format != DataFormat::kParquet)
    throw UserError("--label_column needs --train_labels or --validation_labels.");
}

}  // namespace

DataSet find_data_set(const DataRequest& request) {
  if (!fs::is_directory(request.folder)) {
    throw UserError("the data folder {} {}.", request.folder.string(),
                    fs::exists(request.folder) ? "is not a folder" : "does not exist");
  }
  DataSet data = recognise(request);
  require_flags_to_apply(data);
  if (data.format == DataFormat::kPictureFiles) find_picture_classes(data);
  if (data.format == DataFormat::kWebDataset) find_webdataset_fields(data);
  if (data.format == DataFormat::kParquet) find_parquet_fields(data);
  if (!data.stored_names.empty()) data.class_names = data.stored_names;
  if (data.format == DataFormat::kRecords) {
    data.class_names = read_manifest(data.folder);
    data.first_label = data.class_names.empty() ? 0 : kFirstConvertedLabel;
  }
  return data;
}

}  // namespace cnnbench
