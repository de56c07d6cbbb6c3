#include "data/shards/parquet.h"

#include <algorithm>
#include <set>

#include <absl/crc/crc32c.h>
#include <dlfcn.h>

#include "data/base/names.h"
#include "data/shards/class_metadata.h"
#include "data/shards/compression.h"
#include "data/shards/fields.h"
#include "data/shards/parquet_file.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;
using ColumnKind = ParquetFile::Column::Kind;

std::unique_ptr<ParquetFile> open_parquet(const fs::path& path) {
  static const auto kOpen = [&] {
    void* module = dlopen("libcnnbench_parquet.so", RTLD_NOW);
    if (module == nullptr) {
      throw UserError(
          "this cnnbench cannot read Parquet files such as {} ({}). Use an archive from './dev package --parquet', or "
          "run 'cnnbench data convert' with a build that reads Parquet.",
          path.string(), dlerror());
    }
    return reinterpret_cast<decltype(&cnnbench_open_parquet)>(dlsym(module, "cnnbench_open_parquet"));
  }();
  refuse_other_packing(path, InputFile(path).read_start(32));
  ParquetFile* file = kOpen == nullptr ? nullptr : kOpen(CNNBENCH_VERSION, path);
  if (file == nullptr) throw UserError("libcnnbench_parquet.so is from another version of cnnbench.");
  return std::unique_ptr<ParquetFile>(file);
}

const ParquetFile::Column& column_named(const ParquetFile& file, const std::string& name, bool is_picture) {
  for (const ParquetFile::Column& column : file.columns) {
    if (column.name == name && (column.kind == ColumnKind::kBytes) == is_picture) return column;
  }
  throw UserError("{} has no column {:?} of the same type as in the other shards.", file.path.string(), name);
}

std::vector<std::string> class_names_in(const ParquetFile& file, const std::string& column) try {
  return class_names_in_info(file.hub_metadata, column);
} catch (const UserError& error) {
  throw UserError("the metadata of {} is damaged: {}.", file.path.string(), error.what());
}

Fields choose_columns(const ParquetFile& file, const DataRequest& request) {
  FieldChoice picture{"image_feature", request.image_feature};
  FieldChoice label{"label_feature", request.label_feature.empty() ? request.label_column : request.label_feature};
  for (const ParquetFile::Column& column : file.columns) {
    (column.kind == ColumnKind::kBytes ? picture : label).all.push_back(column.name);
    if (column.kind == ColumnKind::kBytes && meaning_of_title(column.name) == Title::kPicture)
      picture.likely.push_back(column.name);
    if (column.kind == ColumnKind::kInteger && !class_names_in(file, column.name).empty())
      label.likely.push_back(column.name);
  }
  if (picture.likely.empty()) picture.likely = picture.all;
  if (label.likely.empty()) label.likely = possible_class_titles(label.all);
  // Text with another title is more often a caption than a class.
  std::erase_if(label.likely, [&](const std::string& name) {
    return column_named(file, name, false).kind == ColumnKind::kText && meaning_of_title(name) != Title::kClass;
  });
  return {choose_field(picture, file.path, request), choose_field(label, file.path, request)};
}

std::vector<std::string> texts_in(const std::vector<fs::path>& shards, const std::string& column) {
  std::set<std::string, std::less<>> texts;
  for (const fs::path& shard : shards) {
    const std::unique_ptr<ParquetFile> file = open_parquet(shard);
    file->for_each_label(column_named(*file, column, false), [&](const ParquetFile::Label& label) {
      if (const auto* text = std::get_if<std::string_view>(&label)) texts.emplace(*text);
    });
  }
  return {texts.begin(), texts.end()};
}

// A shard may number the classes in its own way.
std::vector<int32_t> read_labels(const ParquetFile& file, const std::string& column, const StoredLabels& labels) {
  const std::vector<std::string> own_names = class_names_in(file, column);
  const StoredLabels own_labels(own_names);
  std::vector<int32_t> stored;
  file.for_each_label(column_named(file, column, false), [&](const ParquetFile::Label& label) {
    try {
      if (std::holds_alternative<std::monostate>(label)) throw UserError("has no class");
      const auto* number = std::get_if<int64_t>(&label);
      stored.push_back(number == nullptr   ? labels.of_name(std::get<std::string_view>(label))
                       : own_names.empty() ? labels.of_number(*number)
                                           : labels.of_name(own_names[own_labels.of_number(*number)]));
    } catch (const UserError& error) {
      throw UserError("{}, example {} {}.", file.path.string(), stored.size(), error.what());
    }
  });
  return stored;
}

// If the pictures have no extents, the copy holds them one after the other.
void scan_parquet(const fs::path& path, const Fields& fields, const StoredLabels& labels, std::string& index) {
  const std::unique_ptr<ParquetFile> file = open_parquet(path);
  const std::vector<int32_t> stored = read_labels(*file, fields.label, labels);
  const ParquetFile::Column& column = column_named(*file, fields.picture, true);
  size_t row = 0;
  int64_t bytes = 0;
  file->for_each_picture(column, [&](std::string_view picture, const FileExtent& extent) {
    if (row == stored.size()) throw UserError("{} is damaged: it has more pictures than labels.", path.string());
    append_to_index({column.has_extents ? extent : FileExtent::plain(bytes, picture.size()), stored[row++],
                     static_cast<uint32_t>(absl::ComputeCrc32c(picture))},
                    index);
    bytes += std::ssize(picture);
  });
  if (row < stored.size()) throw UserError("{} is damaged: it has more labels than pictures.", path.string());
  if (row > 0 && bytes == 0)
    throw UserError("the column {:?} of {} has no pictures. It may hold only their paths.", column.name, path.string());
}

// The hub's test splits often have -1 in place of every label.
bool has_no_labels(const fs::path& shard, const std::string& column) try {
  const std::unique_ptr<ParquetFile> file = open_parquet(shard);
  int64_t rows = 0, unpublished = 0;
  file->for_each_label(column_named(*file, column, false), [&](const ParquetFile::Label& label) {
    ++rows;
    unpublished += label == ParquetFile::Label(int64_t{-1}) ? 1 : 0;
  });
  return rows > 0 && unpublished == rows;
} catch (const UserError&) {
  return false;  // A scan reports the damage.
}

}  // namespace

void find_parquet_fields(DataSet& data) {
  const std::vector<fs::path>& shards = data.shards.training.empty() ? data.shards.validation : data.shards.training;
  const std::unique_ptr<ParquetFile> first = open_parquet(shards[0]);
  data.fields = choose_columns(*first, data.request);
  const std::string& label = data.fields.label;
  data.stored_names = column_named(*first, label, false).kind == ColumnKind::kText ? texts_in(shards, label)
                                                                                   : class_names_in(*first, label);
  if (data.stored_names.empty()) data.stored_names = class_names_beside(data.folder, label);

  ShardFiles& files = data.shards;
  if (files.training.empty() || files.validation.empty() || !has_no_labels(files.validation[0], label)) return;
  data.remark(fmt::format("the classes of {} are not published", files.validation[0].string()));
  std::ranges::move(std::exchange(files.validation, {}), std::back_inserter(files.unused));
}

ShardFormat parquet_format(const DataSet& data) {
  const Unpack copy_pictures = [column = data.fields.picture](const InputFile& packed, AtomicFile& copy) {
    const std::unique_ptr<ParquetFile> file = open_parquet(packed.path());
    file->for_each_picture(column_named(*file, column, true),
                           [&](std::string_view picture, const FileExtent&) { copy.write(picture); });
  };
  return {.key = fmt::format("parquet {:?} {:?}", data.fields.picture, data.fields.label),
          .unpack_for =
              [copy_pictures, column = data.fields.picture](const InputFile& file) {
                return column_named(*open_parquet(file.path()), column, true).has_extents ? Unpack() : copy_pictures;
              },
          .scan = [fields = data.fields, labels = StoredLabels(data.stored_names)](
                      const fs::path& path, const InputFile&,
                      std::string& index) { scan_parquet(path, fields, labels, index); }};
}

}  // namespace cnnbench
