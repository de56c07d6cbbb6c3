#include "verify/verify.h"

#include <algorithm>
#include <mutex>

#include <absl/hash/hash.h>

#include "base/file.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "data/preprocess.h"
#include "data/thumbnail.h"

namespace cnnbench {
namespace {

// A run gives up after a hundred bad pictures in a row. That soon happens if only one picture in this many is good.
constexpr int64_t kHopelessOdds = 20;
// These keep a page at a few megabytes.
constexpr size_t kMostThumbnails = 2000;
constexpr size_t kMostTwins = 200;

struct SeenPicture {
  size_t hash;
  Split split;
  int32_t label;
  int64_t index;

  auto operator<=>(const SeenPicture&) const = default;
};

size_t hash_of(const Pixels& pixels) {
  size_t hash = absl::HashOf(pixels.size.width);
  for (int64_t y = 0; y < pixels.size.height; ++y)
    hash = absl::HashOf(hash, bytes_of(std::span(pixels.row(y), 3 * pixels.size.width)));
  return hash;
}

class Verifier {
 public:
  Verifier(DataSet data, const VerifyOptions& options) : data_(std::move(data)), options_(options) {
    data_.problems = &findings_.problems;
  }

  Findings run() {
    for (const Split split : {Split::kTraining, Split::kValidation}) {
      try {
        if (!has_split(data_, split)) continue;
        if (split == Split::kTraining) require_two_classes(data_);
        sources_[split] = open_source(data_, split);
        examine_all(split);
      } catch (const UserError&) {
        data_.refuse(describe_current_exception());
      } catch (const std::filesystem::filesystem_error&) {
        data_.refuse(describe_current_exception());
      }
    }
    if (options_.makes_thumbnails) add_thumbnails();
    find_twins();
    return std::move(findings_);
  }

 private:
  void examine_all(Split split) {
    const Source& source = *sources_[split];
    SplitSummary summary{split, source.size()};
    std::map<int64_t, Problem> problems;
    std::mutex mutex;
    std::vector<std::pair<Example, std::vector<uint8_t>>> buffers(thread_count());
    Progress progress(fmt::format("Verifying {}", name_of(split)), source.size());
    parallel_for_each(source.size(), [&](int64_t index, int thread) {
      if (thread == 0) progress.show(index);
      auto& [example, buffer] = buffers[thread];
      Problem problem;
      try {
        source.read(index, example);
        const Picture picture = decode_example(example, whole_picture, buffer, options_.appearance);
        const size_t hash = hash_of(picture);
        const std::scoped_lock lock(mutex);
        ++summary.usable;
        summary.bytes += std::ssize(example.picture);
        ++summary.by_label[example.label];
        ++summary.by_size[{picture.size.height * picture.size.width, picture.size.width}];
        summary.traits.add(picture.traits);
        seen_.push_back({hash, split, example.label, index});
        return;
      } catch (const BadPicture& error) {
        problem = {false, fmt::format("the picture in {} is skipped: {}.", source.locate(index), error.what())};
      } catch (const UserError& error) {
        problem = {true, error.what()};
      }
      const std::scoped_lock lock(mutex);
      problems.emplace(index, std::move(problem));
    });

    for (auto& [index, problem] : problems) findings_.problems.push_back(std::move(problem));
    for (const std::string& warning : summary.traits.warnings(options_.appearance))
      data_.warn(fmt::format("in {}, {}", name_of(split), warning));
    if (summary.usable * kHopelessOdds <= summary.examples)
      data_.refuse(
          fmt::format("{} of the {} examples in {} can be used.", summary.usable, summary.examples, name_of(split)));
    findings_.splits.push_back(std::move(summary));
  }

  std::string place_of(const SeenPicture& picture) const { return sources_.at(picture.split)->locate(picture.index); }

  // It shows the picture as a run sees it.
  std::string thumbnail_of(const SeenPicture& picture) const {
    return make_thumbnail(*sources_.at(picture.split), picture.index, options_.appearance);
  }

  // They are spread evenly over each class.
  void add_thumbnails() {
    std::ranges::sort(seen_, {}, [](const SeenPicture& one) { return std::tuple(one.split, one.label, one.index); });
    std::vector<std::pair<const SeenPicture*, Thumbnail*>> wanted;
    const SeenPicture* first = seen_.data();
    for (SplitSummary& summary : findings_.splits) {
      const int64_t most = std::clamp<int64_t>(kMostThumbnails / std::max<size_t>(summary.by_label.size(), 1), 1, 5);
      for (const auto& [label, count] : summary.by_label) {
        if (summary.thumbnails.size() < kMostThumbnails) {
          std::vector<Thumbnail>& shown = summary.thumbnails[label];
          shown.resize(std::min(count, most));
          for (size_t i = 0; i < shown.size(); ++i) wanted.emplace_back(first + i * count / shown.size(), &shown[i]);
        }
        first += count;
      }
    }
    parallel_for_each(wanted.size(), [&](int64_t i, int) {
      *wanted[i].second = {place_of(*wanted[i].first), thumbnail_of(*wanted[i].first)};
    });
  }

  void find_twins() {
    std::ranges::sort(seen_);
    const auto repeats = std::ranges::unique(
        seen_, {}, [](const SeenPicture& one) { return std::tuple(one.hash, one.split, one.label); });
    seen_.erase(repeats.begin(), repeats.end());
    std::vector<std::span<const SeenPicture>> groups;
    for (auto first = seen_.begin(), end = first; first != seen_.end(); first = end) {
      end = std::find_if(first, seen_.end(), [&](const SeenPicture& other) { return other.hash != first->hash; });
      if (end - first == 1) continue;
      groups.emplace_back(first, end);
      const auto has_other_class = [&](const SeenPicture& other) { return other.label != first->label; };
      findings_.pictures_in_two_splits += first->split != std::prev(end)->split ? 1 : 0;
      findings_.pictures_in_two_classes += std::any_of(first, end, has_other_class) ? 1 : 0;
    }
    // Hashes differ from run to run.
    std::ranges::sort(groups, {}, [](auto group) { return std::pair(group[0].split, group[0].index); });
    for (const std::span<const SeenPicture> group : std::span(groups).first(std::min(groups.size(), kMostTwins))) {
      Twins& twins = findings_.twins.emplace_back();
      for (const SeenPicture& copy : group) twins.copies.push_back({copy.split, copy.label, place_of(copy)});
      if (options_.makes_thumbnails) twins.thumbnail = thumbnail_of(group[0]);
    }
  }

  DataSet data_;
  VerifyOptions options_;
  Findings findings_;
  std::map<Split, std::unique_ptr<Source>> sources_;
  std::vector<SeenPicture> seen_;  // All usable ones.
};

}  // namespace

Size SplitSummary::size_at(double quantile) const {
  auto place = static_cast<int64_t>(quantile * (usable - 1));
  for (const auto& [key, count] : by_size) {
    place -= count;
    if (place < 0) return {key.first / key.second, key.second};
  }
  return {};
}

Findings verify(DataSet data, const VerifyOptions& options) { return Verifier(std::move(data), options).run(); }

}  // namespace cnnbench
