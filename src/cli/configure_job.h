#pragma once

#include "cli/flags.h"
#include "comm/job.h"

namespace cnnbench {

// For a command that is one process of a job. Adds what --system, --hosts and a launcher imply, and keeps all of a
// launcher's ranks but the first quiet.
Flags parse_job_flags(std::span<const std::string> arguments);

// Needs no data and no device, as a server has neither.
JobOptions configure_job(const Flags& flags);

// Gives the flags that --system and --hosts stand for, unless they are given.
void apply_presets(Flags& flags);

}  // namespace cnnbench
