#pragma once

#include "results/accept/judge.h"

namespace cnnbench {

struct AcceptanceReport {
  bool passes;
  Document page;
  Document summary;  // For a terminal.
};

// Both stay short for any number of devices: what is unusual comes first, and the rest is counted or folded away.
AcceptanceReport report_acceptance(const Acceptance& acceptance, const Standards& standards);

}  // namespace cnnbench
