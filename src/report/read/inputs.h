#pragma once

// Reads the files and folders that the user passes to a report or a comparison.

#include <filesystem>
#include <span>

#include "report/read/setup.h"

namespace cnnbench {

// Each path is a record, a log, a trace, a suite, or another folder of such files, and is recognised by its content.
// Runs with the same settings are repeats if they are in one folder, or are given as files and come from one host. A
// log does not show all settings, so logs in different subfolders are not repeats.
std::vector<Setup> read_inputs(std::span<const std::string> paths);

// Returns nothing if the file is missing, or is not the record of a finished run.
std::optional<RunRecord> try_reading_record(const std::filesystem::path& path);

}  // namespace cnnbench
