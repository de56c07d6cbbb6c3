#include "data/shards/webdataset.h"

#include <algorithm>
#include <ranges>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include "base/json.h"
#include "data/base/archives.h"
#include "data/base/names.h"
#include "data/folders/picture_files.h"
#include "data/shards/class_metadata.h"
#include "data/shards/compression.h"
#include "data/shards/fields.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kTarBlock = 512;
constexpr int64_t kMostTextBytes = 1 << 20;
constexpr size_t kMostFilesInASample = 1000;

bool is_picture_field(std::string_view field) { return has_picture_extension("." + std::string(field)); }

struct Sample {
  struct File {
    std::string field;  // The name after its first dot.
    FileExtent extent;
    std::string text;  // Only if the reader wanted it.
  };

  std::string key;
  std::vector<File> files;

  const File* find(std::string_view field) const {
    const auto found = std::ranges::find(files, field, &File::field);
    return found == files.end() ? nullptr : &*found;
  }
  std::vector<std::string> picture_fields() const {
    std::vector<std::string> fields;
    for (const File& file : files) {
      if (is_picture_field(file.field)) fields.push_back(file.field);
    }
    return fields;
  }
};

// Calls `visit` until it returns false. Returns the offset after the last file. Damage is a UserError.
int64_t for_each_sample(const InputFile& file, absl::FunctionRef<bool(std::string_view field)> wants_text,
                        absl::FunctionRef<bool(const Sample&)> visit) {
  ArchiveReader reader(file);
  Sample sample;
  int64_t end = 0;
  while (const std::optional<ArchiveReader::Member> member = reader.next()) {
    const std::string& path = member->path;
    end = std::max(end, member->offset + member->size);
    const size_t dot = path.find('.', path.rfind('/') + 1);
    if (dot == std::string::npos || is_hidden(path)) continue;
    if (path.compare(0, dot, sample.key) != 0) {
      if (!sample.files.empty() && !visit(sample)) return end;
      sample = {path.substr(0, dot)};
    }
    if (sample.files.size() == kMostFilesInASample)
      throw UserError("{:?} has more than {} files", sample.key, kMostFilesInASample);
    const std::string field = absl::AsciiStrToLower(path.substr(dot + 1));
    sample.files.push_back({field, FileExtent::plain(member->offset, std::min<int64_t>(member->size, UINT32_MAX)),
                            wants_text(field) ? reader.read(std::min(member->size, kMostTextBytes)) : ""});
  }
  if (!sample.files.empty()) visit(sample);
  return end;
}

std::optional<Sample> first_sample(const fs::path& path) {
  constexpr int kMostTried = 8;
  std::optional<Sample> first;
  int tried = 0;
  const auto take = [&](const Sample& sample) {
    if (sample.files.size() > 1 && !sample.picture_fields().empty()) first = sample;
    return !first && ++tried < kMostTried;
  };
  try {
    for_each_sample(InputFile(path), [](std::string_view field) { return field == "json"; }, take);
  } catch (const UserError&) {
    return std::nullopt;  // A scan reports the damage.
  }
  return first;
}

// The message of a UserError continues a sentence about the example.
nlohmann::json json_of(const Sample& sample) try {
  const Sample::File* file = sample.find("json");
  nlohmann::json json = file == nullptr ? nlohmann::json() : parse_json(file->text);
  return json.is_object() ? json : nlohmann::json::object();
} catch (const UserError& error) {
  throw UserError("has a .json file that cannot be used: {}", error.what());
}

// The label is in a file of its own, or under a key of the .json file.
int32_t label_of(const Sample& sample, const std::string& field, const StoredLabels& labels) {
  if (const Sample::File* file = sample.find(field)) {
    const std::string_view text = absl::StripAsciiWhitespace(file->text);
    int64_t number = 0;
    return absl::SimpleAtoi(text, &number) ? labels.of_number(number) : labels.of_name(text.substr(0, 200));
  }
  const nlohmann::json value = json_of(sample).value(field, nlohmann::json());
  if (value.is_number_integer()) return labels.of_number(value);
  if (value.is_string()) return labels.of_name(value.get_ref<const std::string&>());
  throw UserError("has no {:?}. The files of an example must follow each other, as with 'tar --sort=name'", field);
}

// An example with no picture gets an empty one, so that it is counted as skipped.
FileExtent picture_of(const Sample& sample, const std::string& field) {
  const std::vector<std::string> fields = field.empty() ? sample.picture_fields() : std::vector{field};
  if (fields.size() > 1) throw UserError("has several pictures. Choose one with --image_feature");
  const Sample::File* file = fields.empty() ? nullptr : sample.find(fields[0]);
  return file == nullptr ? FileExtent() : file->extent;
}

void scan_tar(const fs::path& path, const InputFile& file, const Fields& fields, const StoredLabels& labels,
              std::string& index) {
  std::string fault;
  const auto add = [&](const Sample& sample) {
    try {
      if (sample.picture_fields().empty() && sample.find(fields.label) == nullptr) return true;
      append_to_index({picture_of(sample, fields.picture), label_of(sample, fields.label, labels)}, index);
    } catch (const UserError& error) {
      fault = fmt::format("{}: the example {:?} {}.", path.string(), sample.key, error.what());
    }
    return fault.empty();
  };
  try {
    if (file.size() == 0) return;
    const auto holds_label = [&](std::string_view field) { return field == fields.label || field == "json"; };
    const int64_t end = for_each_sample(file, holds_label, add);
    // Blocks of zeros end a tar file. Without them, it was cut between two files.
    if (file.size() < (end + 2 * kTarBlock - 1) / kTarBlock * kTarBlock) throw UserError("it is cut off");
  } catch (const FileError&) {
    throw;
  } catch (const UserError& error) {
    throw UserError("{} is damaged: {}. Copy this shard again.", path.string(), error.what());
  }
  if (!fault.empty()) throw UserError("{}", fault);
}

void inflate_tar(const InputFile& packed, AtomicFile& copy) {
  if (!first_sample(packed.path())) throw UserError("{} is not a WebDataset shard.", packed.path().string());
  inflate_file(packed, [&](std::string_view piece) {
    copy.write(piece);
    return true;
  });
}

}  // namespace

std::optional<fs::path> first_webdataset_shard(const ShardFiles& files) {
  for (const Split split : {Split::kTraining, Split::kValidation}) {
    for (const fs::path& shard : files.of(split) | std::views::take(3)) {
      refuse_git_lfs_pointer(shard, InputFile(shard).read_start(32));
      if (first_sample(shard)) return shard;
    }
  }
  return std::nullopt;
}

void find_webdataset_fields(DataSet& data) {
  const fs::path shard = first_webdataset_shard(data.shards).value_or("");
  const Sample sample = first_sample(shard).value_or(Sample());
  const DataRequest& request = data.request;
  // Without a choice, each example may have its own format.
  const std::vector<std::string> pictures = sample.picture_fields();
  if (pictures.size() > 1 || !request.image_feature.empty())
    data.fields.picture = choose_field({"image_feature", request.image_feature, pictures, pictures}, shard, request);

  FieldChoice label{"label_feature", request.label_feature};
  const auto offer = [&](const std::string& field, bool may_be_likely) {
    label.all.push_back(field);
    if (may_be_likely && meaning_of_title(field) == Title::kClass) label.likely.push_back(field);
  };
  for (const Sample::File& file : sample.files) {
    if (!is_picture_field(file.field) && file.field != "json") offer(file.field, true);
  }
  const bool has_own_file = !label.likely.empty();
  try {
    const nlohmann::json json = json_of(sample);
    for (const auto& [key, value] : json.items()) {
      if (value.is_number_integer() || value.is_string()) offer(key, !has_own_file);
    }
  } catch (const UserError& error) {
    if (!has_own_file) throw UserError("{}: the example {:?} {}.", shard.string(), sample.key, error.what());
  }
  data.fields.label = choose_field(label, shard, request);
  data.stored_names = class_names_beside(data.folder, data.fields.label);
}

ShardFormat webdataset_format(const DataSet& data) {
  return {.key = fmt::format("tar {:?} {:?}", data.fields.picture, data.fields.label),
          .unpack_for = [](const InputFile& file) { return file.read_start(2) == "\x1F\x8B" ? inflate_tar : Unpack(); },
          .scan = [fields = data.fields, labels = StoredLabels(data.stored_names)](
                      const fs::path& path, const InputFile& plain,
                      std::string& index) { scan_tar(path, plain, fields, labels, index); }};
}

}  // namespace cnnbench
