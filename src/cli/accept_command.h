#pragma once

// These are the parts of 'accept' that other commands use.

#include <absl/functional/function_ref.h>

#include "accept/judge/judge.h"
#include "cli/flags.h"

namespace cnnbench {

// 'launch' sets this environment variable in its ranks, to a comma-separated list of their hosts. 'launch' outlives the
// ranks, so it judges the results instead of them.
inline constexpr const char* kLaunchedHosts = "CNNBENCH_LAUNCHED_HOSTS";

// Checks the flags before any rank starts, calls `run_ranks`, and judges the records that the ranks wrote. It throws
// FaultFound if the acceptance fails.
void accept_around(const Flags& flags, absl::FunctionRef<void()> run_ranks);
// Runs only the soak test, on this machine's devices. Without --out, the records are not kept.
Report soak_devices(Flags flags, std::span<const std::string> arguments);

// Judges the records in `folder` by the limits in `flags`, and prints the verdict. If `page` is empty, no page is
// written.
Report judge_acceptance(const std::filesystem::path& folder, const Flags& flags, const std::filesystem::path& page,
                        bool needs_speed = true);

}  // namespace cnnbench
