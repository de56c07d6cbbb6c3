#include "run/class_tally.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/escaping.h>

#include "data/loader.h"
#include "data/thumbnail.h"
#include "results/predictions.h"

namespace cnnbench {

void ClassTally::add(const Batch& batch, std::span<const float> logits) {
  for (size_t n = 0; n < batch.labels.size(); ++n) {
    const int64_t label = batch.labels[n];
    if (label == kNoLabel) continue;
    const std::span<const float> own = logits.subspan(n * classes_, classes_);
    const int64_t best = std::ranges::max_element(own) - own.begin();
    const bool is_finite = std::ranges::all_of(own, [](float logit) { return std::isfinite(logit); });
    // As in top-1 accuracy, a tie counts as right.
    const int64_t predicted = !is_finite ? kNoClass : own[label] == own[best] ? label : best;
    ++counts_[{label, predicted}];
    if (is_finite && predicted != label) wrong_.emplace_back(probability_of(own, best), batch.indexes[n], label, best);
  }
  keep_most_confident();
}

void ClassTally::keep_most_confident() {
  constexpr size_t kMostMistakes = 16;
  std::ranges::sort(wrong_, std::greater());
  if (wrong_.size() > kMostMistakes) wrong_.erase(wrong_.begin() + kMostMistakes, wrong_.end());
}

void ClassTally::merge(Team& team) {
  for (const auto& counts : team.gather_values(std::exchange(counts_, {}))) {
    for (const auto& [key, count] : counts) counts_[key] += count;
  }
  for (const std::vector<Wrong>& some : team.gather_values(std::exchange(wrong_, {})))
    wrong_.insert(wrong_.end(), some.begin(), some.end());
  keep_most_confident();
}

void ClassTally::fill(EvaluationRecord& record) const {
  constexpr size_t kMostConfusions = 400;  // That is all of them for up to 20 classes.
  record.class_examples.resize(classes_);
  record.class_correct.resize(classes_);
  std::vector<Confusion> confusions;
  for (const auto& [key, count] : counts_) {
    const auto [label, predicted] = key;
    record.class_examples[label] += count;
    if (predicted == label) record.class_correct[label] = count;
    if (predicted != label && predicted != kNoClass) confusions.push_back({label, predicted, count});
  }
  std::ranges::stable_sort(confusions, std::greater(), &Confusion::examples);
  record.confusions.assign(confusions.begin(), confusions.begin() + std::min(confusions.size(), kMostConfusions));
}

std::vector<Mistake> ClassTally::mistakes(const Source& source, const Appearance& appearance) const {
  std::vector<Mistake> found;
  for (const auto& [probability, index, label, predicted] : wrong_) {
    try {
      const std::string thumbnail = absl::Base64Escape(make_thumbnail(source, index, appearance));
      found.push_back({source.locate(index), label, predicted, probability, thumbnail});
    } catch (const BadPicture&) {
      continue;  // The damage lies outside the crop that was evaluated.
    }
  }
  return found;
}

}  // namespace cnnbench
