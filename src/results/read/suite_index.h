#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

// The file that lists the cells of a suite's folder. Their records are the only sign of what has run.
namespace cnnbench {

inline constexpr const char* kSuiteIndex = "suite.json";

struct SuiteCell {
  std::string folder;  // Within the suite's.
  std::string name;
  std::string variant;
  std::string command;  // For a shell.
  bool takes_largest_batch = false;
  std::string failure;
};

void write_suite_index(const std::filesystem::path& suite, std::span<const SuiteCell> cells);
std::vector<SuiteCell> read_suite_index(const std::filesystem::path& suite);

// Repeats count from 1.
std::filesystem::path record_path(const std::filesystem::path& suite, const SuiteCell& cell, int repeat);

}  // namespace cnnbench
