#pragma once

// This file turns the arguments of 'suite' into a list of cells. A cell is one combination of flag values to benchmark.

#include <filesystem>

#include "cli/commands.h"
#include "cli/flags.h"
#include "report/read/suite_index.h"

namespace cnnbench {

inline constexpr std::string_view kLargestBatch = "--batch_size=max";

struct PlannedCell {
  SuiteCell entry;
  std::vector<std::string> words;  // The command line for run_child. It may contain kLargestBatch.
};

struct SuitePlan {
  std::filesystem::path folder;
  int repeats;
  bool dry_run;
  std::vector<PlannedCell> cells;
  Flags flags;  // The suite's own, which its runs do not get.
};

// Checks every flag value, so that a mistake is reported now and not hours into the suite.
SuitePlan plan_suite(Arguments arguments);

// Formats a command line as the user would type it.
std::string shown_command(std::vector<std::string> words);

}  // namespace cnnbench
