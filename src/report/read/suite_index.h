#pragma once

// Reads and writes the file that lists the cells of a suite. Only the cells' records show which of them have run.

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace cnnbench {

inline constexpr const char* kSuiteIndex = "suite.json";

struct SuiteCell {
  std::string folder;  // Relative to the suite's folder.
  std::string name;
  std::string variant;
  std::string command;  // A shell command.
  bool takes_largest_batch = false;
  std::string failure;
};

void write_suite_index(const std::filesystem::path& suite, std::span<const SuiteCell> cells);
std::vector<SuiteCell> read_suite_index(const std::filesystem::path& suite);

// Returns a name that a suite's records share if they are from one round, or nothing for a record outside a suite.
std::string round_of_record(const std::filesystem::path& record);

// Repeats count from 1.
std::filesystem::path record_path(const std::filesystem::path& suite, const SuiteCell& cell, int repeat);

}  // namespace cnnbench
