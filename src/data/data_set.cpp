#include "data/data_set.h"

#include <algorithm>

#include "base/random.h"
#include "base/text.h"
#include "data/cached_source.h"
#include "data/cifar.h"
#include "data/flowers.h"
#include "data/folders/advice.h"
#include "data/folders/class_folders.h"
#include "data/shards/parquet.h"
#include "data/shards/record_source.h"
#include "data/shards/shard_names.h"
#include "data/shards/webdataset.h"

namespace cnnbench {
namespace {

const std::vector<std::filesystem::path>& checked_shards(const DataSet& data, Split split) {
  const ShardFiles& files = data.shards;
  if (files.of(split).empty()) {
    throw UserError("{} holds no shards with names like {}-00000-of-00128.", data.folder.string(), name_of(split));
  }
  for (std::string& gap : gaps_in(files.of(split))) data.warn(std::move(gap));
  if (!data.fields.label.empty()) data.remark(fmt::format("the classes are in the field {:?}", data.fields.label));
  if (!files.unused.empty()) {
    data.remark(
        fmt::format("not used: {}, such as {}", count_of(files.unused.size(), "shard"), files.unused[0].string()));
  }
  return files.of(split);
}

std::unique_ptr<Source> open_in_its_format(const DataSet& data, Split split) {
  switch (data.format) {
    case DataFormat::kRecords:
      return open_records(checked_shards(data, split), data);
    case DataFormat::kWebDataset:
      return open_packed_pictures(checked_shards(data, split), webdataset_format(data), data);
    case DataFormat::kParquet:
      return open_packed_pictures(checked_shards(data, split), parquet_format(data), data);
    case DataFormat::kCifar10:
    case DataFormat::kCifar100:
      return open_cifar(data, split);
    case DataFormat::kFlowers:
      return open_flowers(data, split);
    case DataFormat::kPictureFiles:
      break;
  }
  return open_picture_split(data, split);
}

}  // namespace

void require_two_classes(const DataSet& data) {
  if (!data.has_own_classes() || data.labels.classes > 1) return;
  const bool is_by_folder = data.format == DataFormat::kPictureFiles && !data.training_table;
  std::string advice =
      is_by_folder && data.layout.training ? advice_on_tables(data.layout, Split::kTraining, data.request) : "";
  if (is_by_folder && advice.empty()) advice = " --data_dir must be the folder that holds a folder for each class.";
  data.refuse(fmt::format("{} has only the class '{}'.{}", data.folder.string(), data.class_names[0], advice));
}

bool has_split(const DataSet& data, Split split) {
  switch (data.format) {
    case DataFormat::kRecords:
    case DataFormat::kWebDataset:
    case DataFormat::kParquet:
      return !(split == Split::kTraining ? data.shards.training : data.shards.validation).empty();
    case DataFormat::kCifar10:
    case DataFormat::kCifar100:
      return has_cifar_split(data, split);
    case DataFormat::kFlowers:
      return true;
    case DataFormat::kPictureFiles:
      break;
  }
  return has_picture_split(data, split);
}

std::vector<uint64_t> hash_some_pictures(const Source& source) {
  constexpr int64_t kSample = 5;
  std::vector<uint64_t> hashes;
  Example example;
  for (int64_t number = 0; number < kSample; ++number) {
    source.read(number * source.size() / kSample, example);
    hashes.push_back(stable_hash(example.picture));
  }
  return hashes;
}

std::unique_ptr<Source> open_source(const DataSet& data, Split split) {
  std::unique_ptr<Source> source = open_in_its_format(data, split);
  if (data.folder != data.request.folder) data.remark("the data is in " + data.folder.string());
  Example first;
  if (data.problems == nullptr) source->read(0, first);
  if (data.repeat_first && split == Split::kTraining) return first_example_repeated(std::move(source));
  return data.cache ? with_cache(std::move(source)) : std::move(source);
}

}  // namespace cnnbench
