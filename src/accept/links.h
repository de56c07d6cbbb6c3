#pragma once

// The link test of an acceptance measures all-reduces between pairs of devices, and checks that their sums are correct.

#include "accept/judge/records.h"
#include "backend/backend.h"
#include "job/job.h"

namespace cnnbench {

using LinkRound = std::vector<std::pair<int, int>>;  // The pairs of members whose links are tested at the same time.

// Plans the rounds, given the host of each member. Links within hosts come first. Then come links between hosts, where
// the n-th device of one host pairs with the n-th of the other. With up to 8 devices in a host, every pair is tested.
// With more, each is tested against at most 7 others. The same limit applies to pairs of hosts.
std::vector<LinkRound> plan_link_rounds(std::span<const std::string> hosts);

// All members of the team must call this. Each member is a process with one replica. `rank` identifies this process in
// the records.
std::vector<LinkRecord> test_links(const Replica& replica, Backend& backend, int rank, const std::string& host);

}  // namespace cnnbench
