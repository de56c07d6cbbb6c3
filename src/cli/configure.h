#pragma once

#include <optional>
#include <string>

#include "cli/flags.h"
#include "train/config.h"

namespace cnnbench {

// Checks flags against each other and fills in what they leave open. Throws a UserError for the first fault.
Config configure(const Flags& flags);
// For a job that the flags do not describe.
Config configure(Flags flags, JobOptions job);

// Names the flags that were given and have no effect.
std::optional<std::string> idle_flags_notice(const Flags& flags);

}  // namespace cnnbench
