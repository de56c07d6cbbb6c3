#pragma once

// Writes a command's verdict to --result_file and --junit_file.

#include "cli/flags.h"
#include "report/page/report.h"

namespace cnnbench {

// Finds a bad path before the work starts.
void require_writable_verdict(const Flags& flags);
void write_verdict(const Report& report, const Flags& flags);
// Writes the verdict, and throws FaultFound if the report fails.
void conclude(const Report& report, const Flags& flags);

}  // namespace cnnbench
