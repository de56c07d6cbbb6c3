#pragma once

#include <filesystem>
#include <span>

#include "results/read/setup.h"

namespace cnnbench {

// Each is a record, a log, a trace, a suite, or another folder of such files, and is recognised by content. Runs with
// the same settings are repeats if they lie in one folder, or are given as files and come from one host. A log does not
// tell all settings, so logs in different subfolders are no repeats.
std::vector<Setup> read_inputs(std::span<const std::string> paths);

// Nothing if the file is missing, or is no record of a finished run.
std::optional<RunRecord> try_reading_record(const std::filesystem::path& path);

}  // namespace cnnbench
