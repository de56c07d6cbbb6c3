#pragma once

// Builds a report from set-ups, or a comparison of two lists of set-ups.

#include "report/compare/pairs.h"
#include "report/page/document.h"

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
  // Returns the reasons why the comparison fails as a gate with this limit on the speed-up. The list is empty if it
  // passes.
  std::vector<std::string> failures_below(double limit) const;

 private:
  std::vector<Setup> setups_;  // The set-ups of A, and then those of B.
  size_t a_count_;
  std::vector<Pair> pairs_;
};

}  // namespace cnnbench
