#include "data/data_set.h"

#include "base/error.h"
#include "data/cached_source.h"
#include "data/cifar.h"
#include "data/class_folders.h"
#include "data/flowers.h"
#include "data/manifest.h"
#include "data/picture_files.h"
#include "data/record_source.h"
#include "data/shard_names.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

std::unique_ptr<Source> open_records(const DataSet& data, Split split) {
  const std::vector<fs::path> shards = find_shards(data.folder, split);
  if (shards.empty()) {
    throw UserError("{} holds no TFRecord shards with names like {}-00000-of-00128.", data.folder.string(),
                    name_of(split));
  }
  for (std::string& gap : gaps_in(shards)) data.warn(std::move(gap));
  return std::make_unique<RecordSource>(shards, data);
}

std::unique_ptr<Source> open_in_its_format(const DataSet& data, Split split) {
  if (data.format == DataFormat::kRecords) return open_records(data, split);
  if (data.format == DataFormat::kCifar) return open_cifar(data, split);
  if (data.format == DataFormat::kFlowers) return open_flowers(data, split);
  return open_class_folders(data, split);
}

}  // namespace

Labels DataSet::own_labels(std::optional<int64_t> offset) const {
  const int64_t added = offset.value_or(-first_label);
  return {std::max<int64_t>(first_label + std::ssize(class_names) + added, 1), added};
}

void DataSet::require_two_classes() const {
  if (!has_own_classes() || labels.classes > 1) return;
  refuse(fmt::format("{} has only the class '{}'. --data_dir must be the folder that holds a folder for each class.",
                     folder.string(), class_names[0]));
}

void DataSet::warn(std::string text) const {
  problems != nullptr ? problems->push_back({false, std::move(text)}) : print_notice(text);
}

void DataSet::refuse(std::string text) const {
  if (problems == nullptr) throw UserError("{}", text);
  problems->push_back({true, std::move(text)});
}

DataSet find_data_set(const fs::path& folder, const fs::path& validation_labels) {
  if (!fs::is_directory(folder)) {
    throw UserError("the data folder {} {}.", folder.string(),
                    fs::exists(folder) ? "is not a folder" : "does not exist");
  }
  if (fs::exists(folder / kUnfinishedFolder))
    throw UserError("the conversion into {} has not finished. Run 'cnnbench data convert' again.", folder.string());
  if (!validation_labels.empty())
    return {folder, DataFormat::kClassFolders, find_class_names(folder, validation_labels), 0, validation_labels};
  if (!find_shards(folder, Split::kTraining).empty() || !find_shards(folder, Split::kValidation).empty()) {
    std::vector<std::string> names = read_manifest(folder);
    const int64_t first_label = names.empty() ? 0 : kFirstConvertedLabel;
    return {folder, DataFormat::kRecords, std::move(names), first_label};
  }
  if (const auto cifar = find_cifar_folder(folder)) return {*cifar, DataFormat::kCifar, cifar_class_names()};
  if (const auto flowers = find_flowers_folder(folder)) return {*flowers, DataFormat::kFlowers, flower_names(), 1};
  if (auto names = find_class_names(folder); !names.empty())
    return {folder, DataFormat::kClassFolders, std::move(names)};
  throw UserError(
      "{} holds no TFRecord shards (train-00000-of-01024 and so on), class folders, CIFAR-10 or Flowers-102 files.{}",
      folder.string(), hint_at_content(folder).value_or(" Leave --data_dir out for synthetic data."));
}

bool has_split(const DataSet& data, Split split) {
  if (data.format == DataFormat::kRecords) return !find_shards(data.folder, split).empty();
  if (data.format == DataFormat::kCifar) return has_cifar_split(data, split);
  return data.format == DataFormat::kFlowers || has_class_folders(data, split);
}

std::unique_ptr<Source> open_source(const DataSet& data, Split split) {
  std::unique_ptr<Source> source = open_in_its_format(data, split);
  Example first;
  if (data.problems == nullptr) source->read(0, first);
  if (data.repeat_first && split == Split::kTraining) return first_example_repeated(std::move(source));
  return data.cache ? with_cache(std::move(source)) : std::move(source);
}

}  // namespace cnnbench
