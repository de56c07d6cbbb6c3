#pragma once

// Builds a report from set-ups, or a comparison of two lists of set-ups.

#include "report/page/report.h"
#include "report/read/setup.h"

namespace cnnbench {

// With `fail_below`, each variant of a suite must reach that share of the speed of its plain set-up.
Report make_report(std::vector<Setup> setups, std::optional<double> fail_below = {});

// With `fail_below`, each set-up of `b` must reach that share of the speed of its counterpart in `a`.
Report compare(std::vector<Setup> a, std::vector<Setup> b, std::optional<double> fail_below = {});

}  // namespace cnnbench
