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
#include "data/manifest.h"
#include "data/pictures/trait_counts.h"
#include "data/preprocess.h"
#include "data/shards/tf_example.h"
#include "data/unfinished_set.h"
#include "formats/record_framing.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

struct Converted {
  std::string record;  // Empty if the picture is bad.
  std::string fault;
  bool is_reencoded = false;
  Traits traits;
};

// Keeps its buffers between pictures, so give each thread its own.
class PictureConverter {
 public:
  PictureConverter(const DataSet& data, const Conversion& conversion) : data_(&data), conversion_(conversion) {}

  Converted convert(const Source& source, int64_t index) try {
    const auto& [max_side, appearance] = conversion_;
    source.read(index, example_);
    const Picture picture = decode_example(example_, whole_picture, decoded_, appearance);
    const bool shrinks = max_side && std::max(picture.size.height, picture.size.width) > *max_side;
    const bool reencodes = shrinks || example_.is_cifar_planes || !is_plain_jpeg(example_.picture) ||
                           (picture.traits.is_turned && appearance.turns_upright);
    const Pixels pixels = shrinks ? shrink(picture, *max_side, shrunk_) : Pixels(picture);
    if (reencodes) example_.picture = encode_jpeg(pixels, shrinks ? 95 : 100);

    const bool is_named = data_->has_own_classes();
    const std::string class_name = is_named ? data_->class_names[example_.label] : "";
    example_.label += is_named ? kFirstConvertedLabel : 0;
    const std::string file_name = fs::path(source.locate(index)).filename();
    const std::string payload = serialize_tf_example(example_, {pixels.size, class_name, file_name});
    if (std::ssize(payload) > kMaxReadBytes) throw BadPicture("it is too large for a record; try --max_side");
    return {.record = frame_record(payload), .is_reencoded = reencodes, .traits = picture.traits};
  } catch (const BadPicture& error) {
    return {.fault = error.what()};
  }

 private:
  const DataSet* data_;
  Conversion conversion_;
  Example example_;
  std::vector<uint8_t> decoded_;
  std::vector<uint8_t> shrunk_;
};

// Returns a power of two. For ImageNet, that gives the usual 1024 and 128 shards.
int64_t shards_for(int64_t examples, Split split) {
  return std::bit_ceil<uint64_t>(divide_up(examples, split == Split::kTraining ? 1280 : 400));
}

ConvertedSplit write_split(const DataSet& data, const Source& source, Split split, const fs::path& folder,
                           const Conversion& conversion) {
  const int64_t size = source.size(), at_once = 16 * thread_count();
  std::vector<int64_t> order = vector_of(std::views::iota(int64_t{0}, size));
  (Random(data.seed) / "convert" / name_of(split)).shuffle(std::span(order));

  ConvertedSplit done{split, shards_for(size, split)};
  std::vector converters(thread_count(), PictureConverter(data, conversion));
  TraitCounts trait_counts;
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
      for (int64_t place = first; const auto& [record, fault, is_reencoded, traits] : pictures) {
        trait_counts.add(traits);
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
  for (const std::string& warning : trait_counts.warnings(conversion.appearance))
    print_notice(warning +
                 " Give that flag to 'data convert', because it may no longer work on the converted records.");
  return done;
}

// A new folder there would count as a class, or as part of one.
void require_outside_the_classes(const fs::path& folder, const DataSet& data) {
  const fs::path& source = data.folder;
  const fs::path place = fs::weakly_canonical(fs::absolute(folder)).lexically_relative(fs::canonical(source));
  const bool is_beside_the_splits = !(place / "").parent_path().has_parent_path() &&
                                    data.layout.training != SplitFolder{source} &&
                                    (!data.layout.training || data.layout.training->within_class.empty());
  if (*place.begin() != ".." && !is_beside_the_splits)
    throw UserError("{} is inside the picture folders of {}. Choose a folder outside them.", folder.string(),
                    source.string());
}

}  // namespace

std::vector<ConvertedSplit> convert(DataSet data, const fs::path& folder, const Conversion& conversion) {
  if (data.format == DataFormat::kPictureFiles) require_outside_the_classes(folder, data);
  data.labels = data.has_own_classes() ? data.own_labels() : Labels{INT32_MAX};
  std::map<Split, std::unique_ptr<Source>> sources;
  for (const Split split : {Split::kTraining, Split::kValidation}) {
    if (has_split(data, split)) sources[split] = open_source(data, split);
  }

  UnfinishedSet set(folder);
  const auto write = [&](Split split) { return write_split(data, *sources[split], split, set.path(), conversion); };
  std::vector<ConvertedSplit> splits = vector_of(std::views::keys(sources), write);
  if (data.has_own_classes()) write_manifest(set.path(), data.class_names);
  set.finish();
  return splits;
}

}  // namespace cnnbench
