#pragma once

// This file derives the options of a job from the flags, the presets and the launcher.

#include "cli/flags.h"
#include "job/job.h"

namespace cnnbench {

// Parses the flags of a command that runs as one process of a job. It adds the flags that --system, --hosts and a
// launcher imply, and silences all of a launcher's ranks except the first.
Flags parse_job_flags(std::span<const std::string> arguments);

// This needs no data and no device, because a parameter server has neither.
JobOptions configure_job(const Flags& flags);

// Sets the flags that --system and --hosts imply, except those that the user gave.
void apply_presets(Flags& flags);

}  // namespace cnnbench
