#include "comm/traffic.h"

#include "base/file.h"
#include "support/files.h"

namespace cnnbench {
namespace {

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
