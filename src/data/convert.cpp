#include "data/convert.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "base/lists.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "base/signals.h"
#include "base/tensor_type.h"
#include "data/class_folders.h"
#include "data/manifest.h"
#include "data/preprocess.h"
#include "data/tf_example.h"
#include "data/unfinished_set.h"
#include "formats/record_framing.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

struct Converted {
  std::string record;  // Empty if the picture is bad.
  std::string fault;
  bool is_reencoded = false;
};

// Keeps its buffers between pictures, so give each thread its own.
class PictureConverter {
 public:
  PictureConverter(const DataSet& data, std::optional<int64_t> max_side) : data_(&data), max_side_(max_side) {}

  Converted convert(const Source& source, int64_t index) try {
    source.read(index, example_);
    Pixels pixels = decode_example(example_, whole_picture, decoded_);
    const bool shrinks = max_side_ && std::max(pixels.size.height, pixels.size.width) > *max_side_;
    const bool reencodes = shrinks || !is_plain_jpeg(example_.picture);
    if (shrinks) pixels = shrunk(pixels, *max_side_);
    if (reencodes) example_.picture = encode_jpeg(pixels, shrinks ? 95 : 100);

    const std::string& class_name = data_->class_names[example_.label];
    example_.label += kFirstConvertedLabel;
    const std::string file_name = fs::path(source.locate(index)).filename();
    const std::string payload = serialize_tf_example(example_, {pixels.size, class_name, file_name});
    if (std::ssize(payload) > kMaxReadBytes) throw BadPicture("it is too large for a record; try --max_side");
    return {.record = frame_record(payload), .is_reencoded = reencodes};
  } catch (const BadPicture& error) {
    return {.fault = error.what()};
  }

 private:
  Pixels shrunk(const Pixels& pixels, int64_t longer_side) {
    const double scale = 1.0 * longer_side / std::max(pixels.size.height, pixels.size.width);
    const auto scaled = [&](int64_t side) { return std::max<int64_t>(std::llround(side * scale), 1); };
    const Size size{scaled(pixels.size.height), scaled(pixels.size.width)};
    resized_.resize(3 * size.height * size.width);
    resizer_.resize(pixels, false, ResizeMethod::kAntialiased, size, whole_picture(size), resized_);
    round_to_bytes(resized_, decoded_.data());
    return {decoded_.data(), size, 3 * size.width};
  }

  const DataSet* data_;
  std::optional<int64_t> max_side_;
  Example example_;
  std::vector<uint8_t> decoded_;
  std::vector<float> resized_;
  Resizer resizer_;
};

// Returns a power of two. For ImageNet, that gives the usual 1024 and 128 shards.
int64_t shards_for(int64_t examples, Split split) {
  return std::bit_ceil<uint64_t>(divide_up(examples, split == Split::kTraining ? 1280 : 400));
}

ConvertedSplit write_split(const DataSet& data, const Source& source, Split split, const fs::path& folder,
                           std::optional<int64_t> max_side) {
  const int64_t size = source.size(), at_once = 16 * thread_count();
  std::vector<int64_t> order = vector_of(std::views::iota(int64_t{0}, size));
  (Random(data.seed) / "convert" / name_of(split)).shuffle(std::span(order));

  ConvertedSplit done{split, shards_for(size, split)};
  std::vector converters(thread_count(), PictureConverter(data, max_side));
  Progress progress(fmt::format("Converting {}", name_of(split)), size);
  for (int64_t shard = 0; shard < done.shards; ++shard) {
    AtomicFile file(folder / fmt::format("{}-{:05}-of-{:05}", name_of(split), shard, done.shards));
    const int64_t end = size * (shard + 1) / done.shards;
    for (int64_t first = size * shard / done.shards; first < end; first += at_once) {
      std::vector<Converted> pictures(std::min(at_once, end - first));
      parallel_for_each(pictures.size(), [&](int64_t i, int thread) {
        throw_if_interrupted();
        pictures[i] = converters[thread].convert(source, order[first + i]);
      });
      for (int64_t place = first; const auto& [record, fault, is_reencoded] : pictures) {
        const int64_t index = order[place++];
        if (record.empty()) print_notice(fmt::format("skipping the picture in {}: {}.", source.locate(index), fault));
        file.write(record);
        ++(record.empty() ? done.skipped : done.examples);
        done.reencoded += is_reencoded ? 1 : 0;
        done.bytes += std::ssize(record);
      }
      progress.show(first);
    }
    file.commit();
  }
  if (done.examples == 0) throw UserError("none of the pictures for {} can be decoded.", name_of(split));
  return done;
}

// A new folder there would count as a class, or as part of one.
void require_outside_the_classes(const fs::path& folder, const fs::path& source) {
  const fs::path place = fs::weakly_canonical(fs::absolute(folder)).lexically_relative(fs::canonical(source));
  const bool is_beside_the_splits = !(place / "").parent_path().has_parent_path() && !is_bare_class_folder(source);
  if (*place.begin() != ".." && !is_beside_the_splits)
    throw UserError("{} lies among the pictures of {}. Choose a folder outside it.", folder.string(), source.string());
}

}  // namespace

std::vector<ConvertedSplit> convert(DataSet data, const fs::path& folder, std::optional<int64_t> max_side) {
  if (data.format == DataFormat::kRecords || data.format == DataFormat::kCifar) {
    throw UserError("{} holds {}, which need no conversion: give it as --data_dir.", data.folder.string(),
                    data.format == DataFormat::kCifar ? "CIFAR-10 files" : "TFRecords");
  }
  require_outside_the_classes(folder, data.folder);
  data.labels = data.own_labels();
  std::map<Split, std::unique_ptr<Source>> sources;
  for (const Split split : {Split::kTraining, Split::kValidation}) {
    if (has_split(data, split)) sources[split] = open_source(data, split);
  }

  UnfinishedSet set(folder);
  const auto write = [&](Split split) { return write_split(data, *sources[split], split, set.path(), max_side); };
  std::vector<ConvertedSplit> splits = vector_of(std::views::keys(sources), write);
  write_manifest(set.path(), data.class_names);
  set.finish();
  return splits;
}

}  // namespace cnnbench
