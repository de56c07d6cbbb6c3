#include "data/data_set.h"

#include "base/error.h"
#include "data/cached_source.h"
#include "data/cifar.h"
#include "data/class_folders.h"
#include "data/record_source.h"
#include "data/shards.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

std::unique_ptr<Source> open_records(const DataSet& data, Split split) {
  std::vector<fs::path> shards = find_shards(data.folder, split);
  if (shards.empty()) {
    throw UserError("{} holds no TFRecord shards with names like {}-00000-of-00128.", data.folder.string(),
                    split == Split::kTraining ? "train" : "validation");
  }
  notice_missing_shards(shards);
  return std::make_unique<RecordSource>(std::move(shards), data.labels);
}

}  // namespace

DataSet find_data_set(const fs::path& folder) {
  if (!fs::is_directory(folder)) {
    throw UserError("--data_dir={} {}.", folder.string(), fs::exists(folder) ? "is not a folder" : "does not exist");
  }
  if (!find_shards(folder, Split::kTraining).empty() || !find_shards(folder, Split::kValidation).empty()) {
    return {folder, DataFormat::kRecords};
  }
  if (const auto cifar = find_cifar_folder(folder)) return {*cifar, DataFormat::kCifar, cifar_class_names()};
  if (auto names = find_class_names(folder); !names.empty())
    return {folder, DataFormat::kClassFolders, std::move(names)};
  throw UserError(
      "{} holds no TFRecord shards (train-00000-of-01024 and so on), class folders or CIFAR-10 files. "
      "Leave --data_dir out for synthetic data.",
      folder.string());
}

std::unique_ptr<Source> open_source(const DataSet& data, Split split) {
  std::unique_ptr<Source> source = data.format == DataFormat::kRecords ? open_records(data, split)
                                   : data.format == DataFormat::kCifar ? open_cifar(data, split)
                                                                       : open_class_folders(data, split);
  Example first;
  source->read(0, first);
  if (data.repeat_first && split == Split::kTraining) return first_example_repeated(std::move(source));
  return data.cache ? with_cache(std::move(source)) : std::move(source);
}

}  // namespace cnnbench
