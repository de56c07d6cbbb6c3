#include "device/sensors.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/file.h"
#include "support/files.h"

namespace cnnbench {
namespace {

TEST(CpuSensors, ReadTheSocketOfTheirCores) {
  const TemporaryFolder root;
  const auto set = [&](const std::string& file, auto value) { write_file(root / file, fmt::format("{}\n", value)); };
  for (int core = 0; core < 8; ++core) {
    const std::string folder = fmt::format("sys/devices/system/cpu/cpu{}/", core);
    set(folder + "topology/physical_package_id", core / 4);
    set(folder + "cpufreq/scaling_cur_freq", 1'000'000 + 100'000 * core);
    set(folder + "thermal_throttle/core_throttle_count", 5);
  }
  for (int socket = 0; socket < 2; ++socket) {
    const std::string zone = fmt::format("sys/class/powercap/intel-rapl:{}/", socket);
    set(zone + "name", fmt::format("package-{}", socket));
    set(zone + "energy_uj", 90'000'000);
    set(zone + "max_energy_range_uj", 100'000'000);
    set(fmt::format("sys/class/hwmon/hwmon{}/name", socket + 1), "k10temp");
    set(fmt::format("sys/class/hwmon/hwmon{}/temp1_input", socket + 1), 60'500 + 10'000 * socket);
    set(fmt::format("sys/devices/system/edac/mc/mc{}/ce_count", socket), 2);
    set(fmt::format("sys/devices/system/edac/mc/mc{}/ue_count", socket), 0);
  }
  set("sys/class/powercap/intel-rapl:1:0/name", "dram");
  set("sys/class/hwmon/hwmon0/name", "nvme");

  const std::unique_ptr<Sensors> sensors = cpu_sensors(std::array{4, 6}, root.path());
  const Reading first = sensors->read();
  EXPECT_EQ(sensors->identity().at("socket"), "1");
  EXPECT_THAT(first.megahertz, testing::Optional(testing::DoubleEq(1500)));
  EXPECT_EQ(first.celsius, 70.5);
  EXPECT_EQ(first.corrected_errors, 4);
  EXPECT_EQ(first.uncorrected_errors, 0);
  EXPECT_THAT(first.throttles, testing::Optional(testing::IsEmpty()));

  set("sys/class/powercap/intel-rapl:1/energy_uj", 30'000'000);  // It wraps, after 40 J in all.
  set("sys/devices/system/cpu/cpu6/thermal_throttle/core_throttle_count", 6);
  const Reading second = sensors->read();
  EXPECT_DOUBLE_EQ(second.joules.value_or(0) - first.joules.value_or(0), 20);  // For half of the socket's cores.
  EXPECT_THAT(second.throttles, testing::Optional(testing::ElementsAre("heat")));
}

TEST(CpuSensors, LeaveEmptyWhatIsNotThere) {
  const TemporaryFolder root;
  const auto none = std::nullopt;
  EXPECT_THAT(cpu_sensors(std::array{0}, root.path())->read(), testing::FieldsAre(none, none, none, none, none, none));
}

}  // namespace
}  // namespace cnnbench
