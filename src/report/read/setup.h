#pragma once

// A set-up is the unit that reports compare. It is a group of runs with the same settings, or one trace.

#include <filesystem>

#include "results/record.h"

namespace cnnbench {

enum class Framework { kCnnbench, kTensorFlow, kPyTorch };

// The time per step of one op, or of several ops of the same kind.
struct OpTime {
  std::string op;  // The name that its framework uses.
  std::string op_class;
  std::string layer;
  double seconds = 0;
};

struct Setup {
  std::string source;   // The file or folder, as the user named it.
  std::string name;     // Distinguishes it from the other set-ups.
  std::string series;   // Charts give one colour to all set-ups of a series.
  std::string variant;  // Set only in a suite that has variants.
  std::string command;  // A shell command. Empty if it is not known.
  std::string failure;  // Why a cell has no runs or too few, or a file in a folder cannot be used.
  Framework framework = Framework::kCnnbench;
  bool takes_largest_batch = false;  // The batch trait is then "max", because the number varies between runs.
  // The subfolder of `source` that holds the logs. Its name may be the only sign of their precision.
  std::optional<std::filesystem::path> folder;

  // These settings come from the first run. A log or a trace has few of them, or none.
  Settings config;
  Settings system;
  std::optional<Settings> environment;
  std::vector<RunRecord> runs;
  // For each run, a name for its suite and round, which the runs that took turns with it share. Empty outside a suite.
  std::vector<std::string> rounds;

  std::vector<OpTime> ops;  // The mean over the runs.
  double traced_step_seconds = 0;

  bool has_results() const { return !runs.empty() || !ops.empty(); }
  // Returns the images per second of each run.
  std::vector<double> rates() const;
  int64_t devices() const;
  // "training", "inference" or "evaluation". Empty if the input does not tell.
  std::string mode() const;
  // Returns a flag or a system fact as text. `key` may also be "devices", "data", "variant", "program", "source" or
  // "folder". Returns nothing if the input does not have it.
  std::optional<std::string> trait(const std::string& key) const;
};

// Whether a flag says where results go or which random numbers are drawn, and so may differ between repeats.
bool is_incidental(std::string_view flag);

// Returns the run with the median rate, which represents the set-up.
const RunRecord& typical_run(const Setup& setup);

std::vector<OpTime> op_times_of(const RunRecord& run);

// `runs` is not empty.
Setup setup_of(std::vector<RunRecord> runs, Framework framework);

}  // namespace cnnbench
