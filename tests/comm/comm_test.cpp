#include <rapidcheck.h>

#include "base/cores.h"
#include "base/file.h"
#include "comm/placement.h"
#include "comm/thread_team.h"
#include "comm/traffic.h"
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

TEST(Placement, ThoseGivenTheSameCoresSplitThem) {
  const std::vector<Seat> seats{
      {"a", {0, 1, 2, 3, 4, 5, 6, 7, 8}}, {"b", {0}}, {"a", {0, 1, 2, 3, 4, 5, 6, 7, 8}}, {"a", {9, 10}}};
  const Place place = place_among(seats, 2, 2, 1);
  EXPECT_EQ(place.index_on_host, 3);
  EXPECT_EQ(place.on_host, 6);
  EXPECT_THAT(place.cores, ElementsAre(6, 7));
  EXPECT_TRUE(place.has_other_hosts);
  EXPECT_THAT(place_among(seats, 3, 2, 0).cores, ElementsAre(9));
  EXPECT_THAT(place_among(seats, 1, 2, 0).cores, ElementsAre());
}

TEST(Placement, CoresAreInOrderOfNodeAndPhysicalCore) {
  const TemporaryFolder root;
  std::vector<int> cores{0, 1, 2, 3, 4, 5, 6, 7};
  for (const int core : cores) {
    const auto folder = root / fmt::format("sys/devices/system/cpu/cpu{}", core);
    write_file(folder / fmt::format("node{}", core % 2), "");
    write_file(folder / "topology/thread_siblings_list", fmt::format("{},{}\n", core % 4, core % 4 + 4));
  }
  sort_by_topology(cores, root.path());
  EXPECT_THAT(cores, ElementsAre(0, 4, 2, 6, 1, 5, 3, 7));
  EXPECT_EQ(count_numa_nodes(cores, root.path()), 2);
  EXPECT_EQ(format_cores({7, 0, 1, 2, 4, 8}), "0-2,4,7-8");
}

TEST(Traffic, NamesTheRouteThatWasTakenAndInfiniBandThatWasNot) {
  const TemporaryFolder root;
  const auto count = [&](int ethernet, int infiniband) {
    write_file(root / "proc/net/dev",
               fmt::format("Inter-| Receive\n face |bytes\n  eth0:7 1 0 0 0 0 0 0 {} 1 0\n", ethernet));
    write_file(root / "sys/class/infiniband/mlx5_0/ports/1/counters/port_xmit_data", std::to_string(infiniband / 4));
  };
  write_file(root / "sys/class/infiniband/mlx5_0/ports/1/state", "4: ACTIVE\n");
  write_file(root / "sys/class/infiniband/mlx5_0/ports/1/link_layer", "InfiniBand\n");
  count(5'000'000, 5'000'000);
  const Traffic traffic(root.path());
  count(5'000'100, 5'000'000);
  EXPECT_EQ(traffic.route_of(1'000'000), "");
  count(6'000'000, 5'000'000);
  EXPECT_EQ(traffic.route_of(1'000'000), "eth0");
  EXPECT_EQ(traffic.idle_infiniband("eth0"), "mlx5_0");
  count(6'000'000, 7'000'000);
  EXPECT_EQ(traffic.route_of(1'000'000), "InfiniBand mlx5_0");
  EXPECT_EQ(traffic.idle_infiniband("InfiniBand mlx5_0"), "");
}

TEST(Traffic, RdmaOverOtherLinksIsNamedAndIsNoIdleInfiniBand) {
  for (const auto& [layer, counter, route] : {std::tuple{"Ethernet", "counters/port_xmit_data", "RoCE card"},
                                              {"Unknown", "hw_counters/tx_bytes", "RDMA card"}}) {
    const TemporaryFolder root;
    const auto port = root / "sys/class/infiniband/card/ports/1";
    write_file(port / "state", "4: ACTIVE\n");
    write_file(port / "link_layer", layer);
    const Traffic traffic(root.path());
    EXPECT_EQ(traffic.idle_infiniband("eth0"), "");
    write_file(port / counter, "1000000");
    EXPECT_EQ(traffic.route_of(1'000'000), route);
  }
}

}  // namespace
}  // namespace cnnbench
