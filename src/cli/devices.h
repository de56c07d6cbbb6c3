#pragma once

// Picks the platform that a command runs on.

#include "backend/platform.h"
#include "cli/flags.h"

namespace cnnbench {

// Whether --device is this one, or unset.
bool allows_device(const Flags& flags, std::string_view device);

// A GPU that was asked for and is missing is a UserError. One that only lacks software gets a notice.
const Platform& choose_platform(const Flags& flags);

}  // namespace cnnbench
