#include "data/shards/shard_names.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <re2/re2.h>

#include "base/error.h"
#include "base/lists.h"
#include "data/base/names.h"
#include "data/folders/picture_files.h"
#include "data/shards/record_source.h"
#include "data/shards/webdataset.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

// <prefix>-<number>-of-<total><extension>
struct ShardName {
  std::string prefix;
  std::string number;
  std::string total;
  std::string extension;
};

std::optional<ShardName> parse_name(const std::string& name) {
  const size_t of = name.rfind("-of-");
  if (of == std::string::npos || of == 0) return std::nullopt;
  const size_t dash = name.rfind('-', of - 1);
  if (dash == std::string::npos) return std::nullopt;
  const size_t dot = std::min(name.find_first_of(".-", of + 4), name.size());  // The hub adds a hash after a dash.
  const ShardName parts{name.substr(0, dash), name.substr(dash + 1, of - dash - 1), name.substr(of + 4, dot - of - 4),
                        name.substr(dot)};
  return !parts.number.empty() && absl::ascii_isdigit(parts.number[0]) ? std::optional(parts) : std::nullopt;
}

// A file with a shard's name counts even if it is damaged, so that the user is told about it.
std::optional<Container> container_of(const fs::path& file) {
  std::string_view name = file.native();
  for (const std::string_view packing : {".gz", ".zst", ".bz2", ".xz"}) absl::ConsumeSuffix(&name, packing);
  const fs::path bare = fs::path(name).filename();
  if (bare.extension() == ".parquet") return Container::kParquet;
  if (bare.extension() == ".tar" || bare.extension() == ".tgz") return Container::kWebDataset;
  const std::optional<ShardName> numbered = parse_name(bare);
  if (bare.extension().native().starts_with(".tfrec") || (numbered && numbered->extension.empty()))
    return Container::kRecords;
  const bool is_tensorboards = bare.native().find(".tfevents.") != std::string::npos;
  if (is_tensorboards || is_note(file) || !fs::is_regular_file(file) || !holds_records(file)) return std::nullopt;
  return Container::kRecords;
}

struct FoundShard {
  fs::path path;
  Container container;
  std::string folder_word;  // Empty if it lies in the data folder itself.
};

void add_shards(const fs::path& folder, const std::string& word, std::vector<FoundShard>& shards) {
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const fs::path& path = entry.path();
    if (has_picture_extension(path.native()) || entry.is_directory() || is_hidden(path)) continue;
    if (const auto container = container_of(path)) shards.push_back({path, *container, word});
  }
}

std::vector<fs::path> sorted_shards(const std::vector<FoundShard>& shards, auto is_wanted) {
  std::map<std::string, fs::path> by_stem;
  for (const FoundShard& shard : shards) {
    if (!is_wanted(shard)) continue;
    const fs::path& path = shard.path;
    const std::optional<ShardName> name = parse_name(path.filename());
    const std::string stem = name ? fmt::format("{}-{}-{}", name->prefix, name->number, name->total)
                                  : std::string(absl::StripSuffix(path.native(), ".gz"));
    if (const auto [twin, is_new] = by_stem.try_emplace(stem, path); !is_new)
      throw UserError("{} and {} are two copies of one shard. Move one away.", twin->second.string(), path.string());
  }
  return vector_of(std::views::values(by_stem));
}

std::vector<fs::path> shards_of(Split split, const std::vector<FoundShard>& shards) {
  for (const SplitWord& known : split_words()) {
    if (known.split != split) continue;
    for (const bool numbered : {true, false}) {
      for (const auto& [folder_word, needs_word] :
           {std::pair{std::string_view(), true}, {known.word, true}, {known.word, false}}) {
        std::vector<fs::path> paths = sorted_shards(shards, [&](const FoundShard& shard) {
          const std::string name = shard.path.filename();
          return shard.folder_word == folder_word && parse_name(name).has_value() == numbered &&
                 (!needs_word || has_any_word(name, {known.word}));
        });
        if (!paths.empty()) return paths;
      }
    }
  }
  return {};
}

// WebDataset's shards have numbers, but not their total.
std::optional<std::string> gap_in_numbers(const std::vector<fs::path>& shards) {
  static const RE2 kNumbered(R"((.*?)(\d{1,9})\.t[a-z.]+)");
  std::map<std::string, std::set<int>> series;
  for (const fs::path& shard : shards) {
    std::string prefix;
    if (int number = 0; RE2::FullMatch(shard.filename().native(), kNumbered, &prefix, &number) &&
                        container_of(shard) == Container::kWebDataset)
      series[prefix].insert(number);
  }
  for (const auto& [prefix, numbers] : series) {
    const auto gap = std::ranges::adjacent_find(numbers, [](int one, int next) { return next > one + 1; });
    if (gap != numbers.end())
      return fmt::format("{} lacks the shard {} of {}*.", shards[0].parent_path().string(), *gap + 1, prefix);
  }
  return std::nullopt;
}

}  // namespace

std::optional<ShardFiles> find_shards(const fs::path& folder) {
  std::vector<FoundShard> all;
  add_shards(folder, "", all);
  for (const std::string& name : folders_in(folder)) {
    const std::string word = absl::AsciiStrToLower(name);
    if (std::ranges::count(split_words(), word, &SplitWord::word) > 0) add_shards(folder / name, word, all);
  }
  std::ranges::sort(all, {}, &FoundShard::path);

  for (const Container container : {Container::kRecords, Container::kWebDataset, Container::kParquet}) {
    std::vector<FoundShard> shards = all;
    std::erase_if(shards, [&](const FoundShard& shard) { return shard.container != container; });
    if (shards.empty()) continue;
    ShardFiles files{container, shards_of(Split::kTraining, shards), shards_of(Split::kValidation, shards)};
    files.is_bare = files.training.empty() && files.validation.empty();
    if (files.is_bare) files.training = sorted_shards(shards, [](const FoundShard&) { return true; });
    std::set<fs::path> used(files.training.begin(), files.training.end());
    used.insert(files.validation.begin(), files.validation.end());
    for (const FoundShard& shard : shards) {
      if (!used.contains(shard.path)) files.unused.push_back(shard.path);
    }
    if (container != Container::kWebDataset || first_webdataset_shard(files)) return files;
  }
  return std::nullopt;
}

std::vector<std::string> gaps_in(const std::vector<fs::path>& shards) {
  struct Series {
    ShardName first;
    std::set<int> numbers;
  };
  std::map<std::pair<std::string, int>, Series> all;
  for (const fs::path& shard : shards) {
    const std::optional<ShardName> name = parse_name(shard.filename());
    int number = 0, total = 0;
    if (name && absl::SimpleAtoi(name->number, &number) && absl::SimpleAtoi(name->total, &total))
      all.try_emplace({name->prefix, total}, *name).first->second.numbers.insert(number);
  }

  const std::string folder = shards[0].parent_path();
  std::vector<std::string> gaps;
  if (auto gap = all.empty() ? gap_in_numbers(shards) : std::nullopt) gaps.push_back(std::move(*gap));
  const ShardName* before = nullptr;
  for (const auto& [key, series] : all) {
    const auto& [name, numbers] = series;
    if (before != nullptr) {
      gaps.push_back(fmt::format("{} mixes two series of shards, {}-*-of-{} and {}-*-of-{}. Both are used.", folder,
                                 before->prefix, before->total, name.prefix, name.total));
    }
    before = &name;
    if (std::ssize(numbers) >= key.second) continue;
    int first = numbers.contains(key.second) ? 1 : 0;  // Some writers count from 1.
    while (numbers.contains(first)) ++first;
    gaps.push_back(fmt::format("{} has {} of its {} shards; the first that is missing is {}-{:0{}}-of-{}{}.", folder,
                               numbers.size(), key.second, name.prefix, first, name.number.size(), name.total,
                               name.extension));
  }
  return gaps;
}

}  // namespace cnnbench
