#include <thread>

#include <rapidcheck.h>

#include "comm/thread_team.h"
#include "support/files.h"

namespace cnnbench {
namespace {

using testing::ElementsAre;

TEST(ThreadTeams, SumAndGatherOverEverySplit) {
  EXPECT_TRUE(rc::check([] {
    const int processes = *rc::gen::inRange(1, 4), threads = *rc::gen::inRange(1, 5), all = processes * threads;
    const size_t size = *rc::gen::inRange(0, 40);
    ThreadTeam outer(processes, nullptr);
    std::deque<ThreadTeam> inner;
    for (int process = 0; process < processes; ++process) inner.emplace_back(threads, &outer.member(process));
    std::vector<std::vector<float>> sums(all, std::vector<float>(size));
    std::vector<std::vector<std::string>> texts(all);
    std::vector<std::jthread> members(all);
    for (int rank = 0; rank < all; ++rank) {
      members[rank] = std::jthread([&, &team = inner[rank / threads].member(rank % threads)] {
        for (size_t i = 0; i < size; ++i) sums[team.rank()][i] = i << team.rank();
        team.sum(sums[team.rank()]);
        texts[team.rank()] = team.gather(std::string(team.rank(), '\0'));
        team.sum(sums[team.rank()]);
      });
    }
    members.clear();
    for (int rank = 0; rank < all; ++rank) {
      for (size_t i = 0; i < size; ++i) RC_ASSERT(sums[rank][i] == i * ((1 << all) - 1) * all);
      for (int other = 0; other < all; ++other) RC_ASSERT(std::ssize(texts[rank].at(other)) == other);
    }
  }));
}

TEST(ThreadTeams, GatherValuesWhoseStringsAreNotUtf8) {
  using Map = std::map<std::string, std::string>;
  const Map first{{"\xFF", std::string("a\0\xE9", 3)}}, second;
  ThreadTeam team(2, nullptr);
  const std::jthread other([&] { team.member(1).gather_values(second); });
  EXPECT_THAT(team.member(0).gather_values(first), ElementsAre(first, second));
}

}  // namespace
}  // namespace cnnbench
