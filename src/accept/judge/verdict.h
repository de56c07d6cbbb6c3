#pragma once

// Gives the result of an acceptance test in the forms that programs read.

#include "accept/judge/judge.h"

namespace cnnbench {

Status status_of(const DeviceRecord& device, const Judgement& judgement);

// Returns a list in Slurm's form, such as "gpu[03,17-19]". It is empty if no host has a fault.
std::string hosts_to_drain(const Acceptance& acceptance, const Judgement& judgement);

// Fills in everything except the page and the summary.
Report verdict_for_programs(const Acceptance& acceptance, const Judgement& judgement);

}  // namespace cnnbench
