#pragma once

#include <absl/functional/function_ref.h>

#include "cli/flags.h"
#include "results/accept/judge.h"

// What other commands take from 'accept'. Those that judge throw FaultFound.
namespace cnnbench {

// Set in the ranks of 'launch', which judges in their place as it outlives them: the host of each, between commas.
inline constexpr const char* kLaunchedHosts = "CNNBENCH_LAUNCHED_HOSTS";

// Refuses what is wrong before any rank starts, calls `run_ranks`, and judges what they left.
void accept_around(const Flags& flags, absl::FunctionRef<void()> run_ranks);
// Only the soak, on this machine's devices. Without --out, the records are not kept.
void soak_devices(Flags flags, std::span<const std::string> arguments);

// By --baseline and --fail_below. The page is left out if its path is empty.
void judge_acceptance(const std::filesystem::path& folder, const Flags& flags, const std::filesystem::path& page);

}  // namespace cnnbench
