#pragma once

// Presents what 'cnnbench data verify' found, on the terminal and as a page.

#include "report/page/report.h"
#include "verify/verify.h"

namespace cnnbench {

void log_findings(const DataSet& data, const Findings& findings);
Report report_of(const DataSet& data, const Findings& findings);

}  // namespace cnnbench
