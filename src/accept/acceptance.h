#pragma once

// Takes one rank through all the stages of an acceptance.

#include <functional>

#include "accept/judge/records.h"
#include "config/config.h"

namespace cnnbench {

struct AcceptOptions {
  AcceptanceFolder folder;
  std::optional<AcceptanceFolder> baseline;
  std::string command;
  std::vector<std::string> hosts;  // By rank, with an empty name where it is not known.
  JobOptions job;                  // How the ranks were started.
  double seconds;                  // Of the soak.
  bool only_soaks = false;
  // The run of one device in such a job. It may start a GPU, so only child processes call it.
  std::function<Config(const JobOptions& job, int64_t batch_on_cpu)> configure;
};

// Examines one device in step with the other ranks, and leaves its record in the folder. All that uses the device
// happens in child processes, so whatever that does to them is on record. Returns whether this is the first of the
// ranks that lasted to the end.
bool take_part(const AcceptOptions& options, int rank);

}  // namespace cnnbench
