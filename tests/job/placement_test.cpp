#include "job/placement.h"

#include "backend/cpu/page_homes.h"
#include "base/cores.h"
#include "base/file.h"
#include "base/parallel.h"
#include "base/topology.h"
#include "support/files.h"

namespace cnnbench {
namespace {

using testing::ElementsAre;

TEST(Placement, ThoseGivenTheSameCoresSplitThem) {
  const std::vector<ProcessPlacement> placements{
      {"a", {0, 1, 2, 3, 4, 5, 6, 7, 8}}, {"b", {0}}, {"a", {0, 1, 2, 3, 4, 5, 6, 7, 8}}, {"a", {9, 10}}};
  const ReplicaPlacement place = place_among(placements, 2, 2, 1);
  EXPECT_EQ(place.index_on_host, 3);
  EXPECT_EQ(place.on_host, 6);
  EXPECT_THAT(place.cores, ElementsAre(6, 7));
  EXPECT_TRUE(place.has_other_hosts);
  EXPECT_THAT(place_among(placements, 3, 2, 0).cores, ElementsAre(9));
  EXPECT_THAT(place_among(placements, 1, 2, 0).cores, ElementsAre());
}

// Linux numbers the second hyperthreads last, and some boards give the cores to the sockets in turn.
TEST(Placement, CoresAreInOrderOfNodeAndPhysicalCore) {
  const Topology topology("pack:2 numa:1 core:2 pu:2(indexes=0,4,2,6,1,5,3,7)");
  std::vector<int> cores{0, 1, 2, 3, 4, 5, 6, 7};
  topology.sort(cores);
  EXPECT_THAT(cores, ElementsAre(0, 4, 2, 6, 1, 5, 3, 7));
  EXPECT_EQ(topology.count_physical(cores), 4);
  EXPECT_EQ(topology.count_physical(std::array{0, 1, 4}), 2);
  EXPECT_THAT(topology.split_by_node(std::array{0, 1, 4}), ElementsAre(ElementsAre(0, 4), ElementsAre(1)));
  EXPECT_THAT(topology.split_by_node(std::array{1, 3}), ElementsAre(ElementsAre(1, 3)));
  EXPECT_EQ(format_cores({7, 0, 1, 2, 4, 8}), "0-2,4,7-8");
}

TEST(Placement, CoresWithTwoKindsOfMemoryAreInOneNode) {
  const Topology topology("pack:2 [numa] [numa] core:2 pu:1");
  EXPECT_THAT(topology.split_by_node(std::array{0, 1, 2, 3}), ElementsAre(ElementsAre(0, 1), ElementsAre(2, 3)));
}

TEST(Placement, ThreadsAreSharedOutByTheSizesOfTheNodes) {
  const NumaNodes nodes{{0, 1, 2, 3}, {4, 5}};
  EXPECT_THAT(node_of_each_thread(nodes, 6), ElementsAre(0, 0, 0, 0, 1, 1));
  EXPECT_THAT(node_of_each_thread(nodes, 3), ElementsAre(0, 0, 1));
}

TEST(Placement, EachThreadStaysOnItsNode) {
  const std::vector<int> cores = allowed_cores();
  if (cores.size() < 2) GTEST_SKIP() << "needs two cores";
  std::vector<std::vector<int>> seen(4);
  std::jthread([&] {  // Its pool ends with it.
    set_thread_count(4);
    keep_threads_on({{cores[0]}, {cores[1]}});
    parallel_for(4, [&](Part part) { seen[part.index] = allowed_cores(); });
  })
      .join();
  EXPECT_THAT(seen, ElementsAre(cores, ElementsAre(cores[0]), ElementsAre(cores[1]), ElementsAre(cores[1])));
}

TEST(Placement, APageGoesToTheNodeThatUsesItMost) {
  constexpr int64_t kPage = cpu::PageHomes::kPageBytes;
  const auto launch = [](int64_t first, int64_t pages) {
    return Launch{.outputs = {{Address::Space::kWorkspace, first * kPage, pages * kPage}}, .scratch = {}};
  };
  // Two tensors lie side by side, and each is used twice. A third is used once, and covers both.
  const Program program{.launches = {launch(0, 2), launch(0, 2), launch(2, 4), launch(2, 4), launch(0, 6)},
                        .workspace_bytes = 6 * kPage};
  const cpu::PageHomes homes(program, std::array{0, 0, 1, 1});
  EXPECT_THAT(homes.nodes, ElementsAre(0, 1, 0, 0, 1, 1));
  EXPECT_DOUBLE_EQ(homes.local_share, 16.0 / 18);
}

}  // namespace
}  // namespace cnnbench
