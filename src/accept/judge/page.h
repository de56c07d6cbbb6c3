#pragma once

// Builds the report page and the terminal summary of an acceptance test.

#include "accept/judge/judge.h"

namespace cnnbench {

struct AcceptanceReport {
  bool passes;
  Document page;
  Document summary;  // For a terminal.
};

// The page and the summary stay short for any number of devices. Outliers come first, and the rest is counted or
// collapsed.
AcceptanceReport report_acceptance(const Acceptance& acceptance, const Standards& standards);

}  // namespace cnnbench
