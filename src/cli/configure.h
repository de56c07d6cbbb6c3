#pragma once

// This file turns parsed flags into the Config of a run.

#include <optional>
#include <string>

#include "cli/flags.h"
#include "config/config.h"

namespace cnnbench {

// Checks that the flags are consistent, and fills in the defaults. Throws a UserError for the first problem.
Config configure(const Flags& flags);
// Does the same for a job that the flags do not describe.
Config configure(Flags flags, JobOptions job);
// Does the same, and lets `choose` set more flags once the model is known.
Config configure(const Flags& flags, absl::FunctionRef<void(Flags&)> choose);
// Does the same for `cnnbench classify`, which evaluates pictures that have no labels.
Config configure_classifier(Flags flags);

// Returns a notice that names the flags that were given but have no effect.
std::optional<std::string> idle_flags_notice(const Flags& flags);

}  // namespace cnnbench
