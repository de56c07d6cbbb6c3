#pragma once

// MPI is in a module that is loaded at run time, so that other runs need none of its libraries.

#include "comm/launcher.h"
#include "comm/team.h"
#include "comm/watchdog.h"

namespace cnnbench {

// This is the module's only symbol. It returns null to a program of another version, and throws a UserError if it
// cannot join.
extern "C" Interconnect* cnnbench_join_mpi(const char* version, const Launcher& launcher, Timeouts timeouts);

}  // namespace cnnbench
