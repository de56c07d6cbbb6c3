#pragma once

#include <filesystem>
#include <map>

#include "results/record.h"

namespace cnnbench {

enum class Framework { kCnnbench, kTensorFlow, kPyTorch };

// Time in one step, of one op or of several alike.
struct OpTime {
  std::string op;  // As its framework names it.
  std::string op_class;
  std::string layer;
  double seconds = 0;
};

// Runs that repeat one another, or one trace.
struct Setup {
  std::string source;   // The file or folder, as the user named it.
  std::string name;     // What tells it from those beside it.
  std::string variant;  // In a suite that has some.
  std::string command;  // For a shell. Empty if it is not known.
  std::string failure;  // Why a cell has no runs or too few, or a file in a folder cannot be used.
  Framework framework = Framework::kCnnbench;
  bool takes_largest_batch = false;  // Its batch's trait is then "max", as the number differs from day to day.
  // Of logs, within `source`. Its name may be all that tells their precision.
  std::optional<std::filesystem::path> folder;

  // The first run's. A log or a trace has few of them, or none.
  Settings config;
  Settings system;
  std::optional<Settings> environment;
  std::vector<RunRecord> runs;

  std::vector<OpTime> ops;  // The mean over the runs.
  double traced_step_seconds = 0;

  bool has_results() const { return !runs.empty() || !ops.empty(); }
  // Images a second of each run.
  std::vector<double> rates() const;
  int64_t devices() const;
  // A flag or a fact of the system as text, or one of "devices", "data", "variant", "source" and "folder". Nothing if
  // its input does not tell.
  std::optional<std::string> trait(const std::string& key) const;
};

// Whether a flag says where results go or which random numbers are drawn, and so may differ between repeats.
bool is_incidental(std::string_view flag);

// `runs` is not empty.
Setup setup_of(std::vector<RunRecord> runs, Framework framework);

}  // namespace cnnbench
