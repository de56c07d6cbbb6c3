#pragma once

// Counts an evaluation's results by class, and keeps its most confident mistakes.

#include <map>

#include "comm/team.h"
#include "data/base/source.h"
#include "data/input.h"
#include "data/pictures/picture.h"
#include "results/record.h"

namespace cnnbench {

class ClassTally {
 public:
  explicit ClassTally(int64_t classes) : classes_(classes) {}

  // `logits` has a row for each example of the batch.
  void add(const Batch& batch, std::span<const float> logits);
  // Adds the other members' counts to this one's. All members must call it, once.
  void merge(Team& team);

  void fill(EvaluationRecord& record) const;
  std::vector<Mistake> mistakes(const Source& source, const Appearance& appearance) const;

 private:
  // The probability, the example's index, its label and the predicted class.
  using Wrong = std::tuple<double, int64_t, int64_t, int64_t>;
  static constexpr int64_t kNoClass = -1;  // The prediction for logits that are not finite.

  void keep_most_confident();

  int64_t classes_;
  std::map<std::pair<int64_t, int64_t>, int64_t> counts_;  // The key is the label and the predicted class.
  std::vector<Wrong> wrong_;
};

}  // namespace cnnbench
