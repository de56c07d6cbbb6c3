#include "accept/links.h"

#include <algorithm>
#include <cmath>

#include "base/lists.h"
#include "job/collectives.h"
#include "job/sum_trial.h"

namespace cnnbench {
namespace {

// Schedules a round-robin tournament by the circle method: the last place is fixed, and the others rotate. With an odd
// count, the fixed place is empty.
std::vector<LinkRound> tournament(int count) {
  constexpr int kMostRounds = 7;
  const int turning = count - 1 + count % 2;
  std::vector<LinkRound> rounds(count < 2 ? 0 : std::min(turning, kMostRounds));
  for (int round = 0; round < std::ssize(rounds); ++round) {
    if (turning < count) rounds[round].emplace_back(round, turning);
    for (int i = 1; 2 * i < turning; ++i) {
      const int one = (round + i) % turning, other = (round + turning - i) % turning;
      rounds[round].emplace_back(std::min(one, other), std::max(one, other));
    }
  }
  return rounds;
}

struct PairResult {
  Link link;
  int64_t wrong = 0;
};

// The all-reduce grows until it takes long enough to measure the bandwidth. The faster of two tries counts, because
// noise can only slow it down.
PairResult measure_pair(Team& pair, Backend& backend, Collective& collective) {
  constexpr int64_t kMostBytes = 64 << 20;
  constexpr double kLongEnough = 0.05;
  PairResult result;
  const auto take = [&](int64_t bytes, int repeats) {
    const SumTrial trial = try_sum(pair, backend, collective, bytes, repeats);
    result.wrong += trial.wrong;
    return trial.seconds;
  };
  result.link.learn_from_sum(sizeof(float), take(sizeof(float), 20), 2);
  int64_t bytes = 1 << 20;
  double seconds = take(bytes, 1);
  while (seconds < kLongEnough && bytes < kMostBytes) seconds = take(bytes *= 4, 1);
  const int repeats = std::ceil(2 * kLongEnough / seconds);
  result.link.learn_from_sum(bytes, std::min(take(bytes, repeats), take(bytes, repeats)), 2);
  return result;
}

}  // namespace

std::vector<LinkRound> plan_link_rounds(std::span<const std::string> hosts) {
  std::vector<std::vector<int>> members;  // The members of each host. Hosts are in order of first appearance.
  std::map<std::string, size_t> places;
  for (int member = 0; member < std::ssize(hosts); ++member) {
    const size_t place = places.emplace(hosts[member], members.size()).first->second;
    members.resize(places.size());
    members[place].push_back(member);
  }
  std::vector<LinkRound> rounds;
  for (const std::vector<int>& own : members) {
    const std::vector<LinkRound> within = tournament(own.size());
    rounds.resize(std::max(rounds.size(), within.size()));
    for (size_t round = 0; round < within.size(); ++round) {
      for (const auto& [one, other] : within[round]) rounds[round].emplace_back(own[one], own[other]);
    }
  }
  for (const LinkRound& between : tournament(members.size())) {
    LinkRound& round = rounds.emplace_back();
    for (const auto& [one, other] : between) {
      for (size_t n = 0; n < std::min(members[one].size(), members[other].size()); ++n)
        round.emplace_back(members[one][n], members[other][n]);
    }
  }
  return rounds;
}

std::vector<LinkRecord> test_links(const Replica& replica, Backend& backend, int rank, const std::string& host) {
  Team& all = replica.all;
  const std::vector<int> ranks = all.gather_values(rank);
  const std::vector<LinkRound> rounds = plan_link_rounds(all.gather(host));
  std::map<std::pair<int, int>, LinkRecord> links;
  std::string transport;
  // Every round runs twice and the better result counts, so a single disturbance does not affect the record.
  for (size_t turn = 0; turn < 2 * rounds.size(); ++turn) {
    const LinkRound& round = rounds[turn % rounds.size()];
    PairResult own;
    for (const auto& [one, other] : round) {
      if (one != all.rank() && other != all.rank()) continue;
      const std::unique_ptr<Team> pair = replica.interconnect->pair_with(one + other - all.rank());
      const Replica in_pair{.all = *pair, .in_step = *pair, .interconnect = replica.interconnect};
      const std::unique_ptr<Collective> collective = make_collective(in_pair, backend, true);
      transport = collective->name();
      own = measure_pair(*pair, backend, *collective);
    }
    const std::vector<PairResult> results = all.gather_values(own);
    for (const auto& [one, other] : round) {
      LinkRecord& record = links.try_emplace({one, other}, LinkRecord{ranks[one], ranks[other]}).first->second;
      record.wrong_sums += results[one].wrong;
      if (results[one].link.bytes_per_second > record.link.bytes_per_second) record.link = results[one].link;
    }
  }
  for (auto& [pair, record] : links) record.transport = transport;
  return vector_of(std::views::values(links));
}

}  // namespace cnnbench
