#pragma once

#include "backend/backend.h"
#include "comm/job.h"
#include "results/accept/records.h"

namespace cnnbench {

using LinkRound = std::vector<std::pair<int, int>>;  // Members that test their link at the same time.

// From the host of each member. First within hosts, and then between them, where the n-th devices of two hosts pair.
// Up to 8 all meet each other, and of more each meets 7.
std::vector<LinkRound> plan_link_rounds(std::span<const std::string> hosts);

// A call of the team, whose members are processes with one replica each. `rank` is what its record calls this one.
std::vector<LinkRecord> test_links(const Replica& replica, Backend& backend, int rank, const std::string& host);

}  // namespace cnnbench
