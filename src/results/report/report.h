#pragma once

#include "results/compare/pairs.h"
#include "results/page/document.h"

namespace cnnbench {

struct Report {
  Document page;
  Document summary;  // The parts that suit a terminal or Markdown.
  Table cells;       // For CSV: a row for each set-up, with plain numbers.
};

Report make_report(std::vector<Setup> setups);

class Comparison {
 public:
  Comparison(std::vector<Setup> a, std::vector<Setup> b);
  Comparison(const Comparison&) = delete;
  Comparison& operator=(const Comparison&) = delete;

  Document page() const;
  Document summary() const;
  // Why it fails as a gate with this limit on the speed-up. Empty if it passes.
  std::vector<std::string> failures_below(double limit) const;

 private:
  std::vector<Setup> setups_;  // A's, and then B's.
  size_t a_count_;
  std::vector<Pair> pairs_;
};

}  // namespace cnnbench
