#pragma once

// Builds the report of an acceptance test.

#include "accept/judge/judge.h"

namespace cnnbench {

// The page and the summary stay short for any number of devices. Outliers come first, and the rest is counted or
// collapsed.
Report report_acceptance(const Acceptance& acceptance, const Standards& standards);

}  // namespace cnnbench
