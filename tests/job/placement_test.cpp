#include "job/placement.h"

#include "base/cores.h"
#include "base/file.h"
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

}  // namespace
}  // namespace cnnbench
