#pragma once

#include <filesystem>

#include "cli/commands.h"
#include "results/read/suite_index.h"

namespace cnnbench {

inline constexpr std::string_view kLargestBatch = "--batch_size=max";

struct PlannedCell {
  SuiteCell entry;
  std::vector<std::string> words;  // For run_child. They may hold kLargestBatch.
};

struct SuitePlan {
  std::filesystem::path folder;
  int repeats;
  bool dry_run;
  std::vector<PlannedCell> cells;
};

// Checks every value, so that a slip shows now and not hours in.
SuitePlan plan_suite(Arguments arguments);

// As the user would type them.
std::string shown_command(std::vector<std::string> words);

}  // namespace cnnbench
