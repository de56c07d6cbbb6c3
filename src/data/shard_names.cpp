#include "data/shard_names.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "base/error.h"
#include "base/lists.h"
#include "data/picture_files.h"
#include "data/shard.h"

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
  const size_t dot = std::min(name.find('.', of), name.size());
  const ShardName parts{name.substr(0, dash), name.substr(dash + 1, of - dash - 1), name.substr(of + 4, dot - of - 4),
                        name.substr(dot)};
  return !parts.number.empty() && absl::ascii_isdigit(parts.number[0]) ? std::optional(parts) : std::nullopt;
}

bool has_word(const fs::path& path, std::string_view word) {
  const std::string name = absl::AsciiStrToLower(path.filename().native());
  const std::vector<std::string_view> words = absl::StrSplit(name, absl::ByAnyChar("-_. 0123456789"));
  return std::ranges::count(words, word) > 0;
}

// A file with a shard's name counts even if it is damaged, so that the user is told about it.
bool is_shard(const fs::path& file) {
  std::string_view name = file.native();
  for (const std::string_view packing : {".gz", ".zst", ".bz2", ".xz"}) absl::ConsumeSuffix(&name, packing);
  const fs::path bare = fs::path(name).filename();
  const std::optional<ShardName> numbered = parse_name(bare);
  if (bare.extension().native().starts_with(".tfrec") || (numbered && numbered->extension.empty())) return true;
  const bool is_tensorboards = bare.native().find(".tfevents.") != std::string::npos;
  return !is_tensorboards && !has_picture_extension(file) && fs::is_regular_file(file) && holds_records(file);
}

// Without a `word`, this returns all shards.
std::vector<fs::path> shards_in(const fs::path& folder, std::string_view word, bool numbered) {
  std::map<std::string, fs::path> by_stem;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const fs::path& path = entry.path();
    const std::optional<ShardName> name = parse_name(path.filename());
    if (name.has_value() != numbered || is_hidden(path) || entry.is_directory()) continue;
    if ((!word.empty() && !has_word(path, word)) || !is_shard(path)) continue;
    const std::string stem = name ? fmt::format("{}-{}-{}", name->prefix, name->number, name->total)
                                  : std::string(absl::StripSuffix(path.native(), ".gz"));
    if (const auto [twin, is_new] = by_stem.try_emplace(stem, path); !is_new)
      throw UserError("{} and {} are two copies of one shard. Move one away.", twin->second.string(), path.string());
  }
  return vector_of(std::views::values(by_stem));
}

}  // namespace

std::vector<fs::path> find_shards(const fs::path& folder, Split split) {
  static const std::vector<std::string_view> kWords[] = {{"train", "training"}, {"validation", "val", "valid", "test"}};
  for (const std::string_view word : kWords[split == Split::kTraining ? 0 : 1]) {
    for (const bool numbered : {true, false}) {
      std::vector<fs::path> shards = shards_in(folder, word, numbered);
      if (shards.empty() && fs::is_directory(folder / word)) shards = shards_in(folder / word, word, numbered);
      if (shards.empty() && fs::is_directory(folder / word)) shards = shards_in(folder / word, "", numbered);
      if (!shards.empty()) return shards;
    }
  }
  return {};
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
