#include "data/data_set.h"

#include "base/error.h"
#include "data/record_source.h"
#include "data/shards.h"

namespace cnnbench {

namespace fs = std::filesystem;

std::unique_ptr<Source> open_source(const fs::path& folder, Split split, int64_t classes) {
  if (!fs::is_directory(folder)) {
    throw UserError("--data_dir={} {}.", folder.string(), fs::exists(folder) ? "is not a folder" : "does not exist");
  }
  std::vector<fs::path> shards = find_shards(folder, split);
  if (shards.empty()) {
    throw UserError(
        "{} holds no TFRecord shards with names like {}-00000-of-01024. Leave --data_dir out for synthetic data.",
        folder.string(), split == Split::kTraining ? "train" : "validation");
  }
  auto source = std::make_unique<RecordSource>(std::move(shards), classes);
  Example first;
  source->read(0, first);
  return source;
}

}  // namespace cnnbench
