#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include <absl/strings/numbers.h>
#include <fmt/ranges.h>

#include "base/host.h"
#include "device/sensors.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

std::optional<double> sensor_value(const fs::path& file) {
  double value = 0;
  return absl::SimpleAtod(line_after(file), &value) ? std::optional(value) : std::nullopt;
}

void add_if_known(std::optional<double>& sum, std::optional<double> term, double factor = 1) {
  if (term) sum = sum.value_or(0) + *term * factor;
}

// Returns the entries whose names are the prefix and a number, keyed by that number.
std::map<int, fs::path> numbered_entries(const fs::path& folder, std::string_view prefix) {
  std::map<int, fs::path> entries;
  std::error_code absent;
  for (const fs::path& entry : fs::directory_iterator(folder, absent)) {
    const std::string name = entry.filename();
    if (int number = 0; name.starts_with(prefix) && absl::SimpleAtoi(name.substr(prefix.size()), &number))
      entries[number] = entry;
  }
  return entries;
}

class CpuSensors : public Sensors {
 public:
  CpuSensors(std::span<const int> cores, fs::path root) : root_(std::move(root)) {
    std::map<int, int> all_cores;  // By socket.
    for (const auto& [core, folder] : numbered_entries(root_ / "sys/devices/system/cpu", "cpu")) {
      const int socket = sensor_value(folder / "topology/physical_package_id").value_or(0);
      ++all_cores[socket];
      if (std::ranges::count(cores, core) == 0) continue;
      cores_.push_back(folder);
      ++shares_[socket];
    }
    for (auto& [socket, share] : shares_) share /= all_cores[socket];
    find_meters();
    find_thermometers();
  }

  Reading read() override {
    Reading reading;
    std::optional<double> overheatings;
    for (const fs::path& core : cores_) {
      add_if_known(reading.megahertz, sensor_value(core / "cpufreq/scaling_cur_freq"), 1e-3 / cores_.size());
      for (const char* count : {"core_throttle_count", "package_throttle_count"})
        add_if_known(overheatings, sensor_value(core / "thermal_throttle" / count));
    }
    if (overheatings) reading.throttles.emplace();
    if (const auto before = std::exchange(overheatings_, overheatings); before && overheatings > before)
      reading.throttles = {{kHeatThrottle}};
    for (const fs::path& file : thermometers_) {
      if (const auto value = sensor_value(file)) reading.celsius = std::max(reading.celsius.value_or(0), *value / 1e3);
    }
    for (Meter& meter : meters_) add_if_known(reading.joules, meter.microjoules(), 1e-6 * meter.share);
    for (const auto& [number, controller] : numbered_entries(root_ / "sys/devices/system/edac/mc", "mc")) {
      add_if_known(reading.corrected_errors, sensor_value(controller / "ce_count"));
      add_if_known(reading.uncorrected_errors, sensor_value(controller / "ue_count"));
    }
    return reading;
  }

  Facts identity() const override {
    return {{"socket", fmt::to_string(fmt::join(std::views::keys(shares_), ","))},
            {"serial", line_after(root_ / "sys/class/dmi/id/product_serial")}};
  }

  Facts setup() const override {
    const double kibibytes = std::strtod(line_after(root_ / "proc/meminfo", "MemTotal").c_str(), nullptr);
    return {{"memory", fmt::format("{:.0f} GiB", kibibytes / (1 << 20))},
            {"kernel", line_after(root_ / "proc/sys/kernel/osrelease")},
            {"microcode", line_after(root_ / "proc/cpuinfo", "microcode")},
            {"bios", line_after(root_ / "sys/class/dmi/id/bios_version")},
            {"governor", cores_.empty() ? "" : line_after(cores_[0] / "cpufreq/scaling_governor")}};
  }

  std::string source() const override {
    return "sysfs. Virtual machines have few sensors, and reading the power needs root";
  }

 private:
  struct Meter {
    fs::path zone;
    double share;
    double last = 0;
    double wrapped = 0;

    std::optional<double> microjoules() {
      const std::optional<double> now = sensor_value(zone / "energy_uj");
      if (!now) return std::nullopt;
      if (*now < std::exchange(last, *now)) wrapped += sensor_value(zone / "max_energy_range_uj").value_or(0);
      return wrapped + *now;
    }
  };

  // AMD's energy counters also appear under Intel's name.
  void find_meters() {
    for (const auto& [number, zone] : numbered_entries(root_ / "sys/class/powercap", "intel-rapl:")) {
      const std::string socket = line_after(zone / "name", "package-");
      if (!socket.empty() && shares_.contains(std::stoi(socket))) meters_.push_back({zone, shares_[std::stoi(socket)]});
    }
  }

  // Each socket has one thermometer, and their device paths sort in the order of the sockets.
  void find_thermometers() {
    std::set<fs::path> monitors;
    for (const auto& [number, monitor] : numbered_entries(root_ / "sys/class/hwmon", "hwmon")) {
      const std::string driver = line_after(monitor / "name");
      if (driver == "coretemp" || driver == "k10temp") monitors.insert(fs::canonical(monitor));
    }
    for (int socket = 0; const fs::path& monitor : monitors) {
      if (shares_.contains(socket++)) thermometers_.push_back(monitor / "temp1_input");
    }
  }

  fs::path root_;
  std::vector<fs::path> cores_;
  std::map<int, double> shares_;  // For each socket, the fraction of its cores that we use.
  std::vector<Meter> meters_;
  std::vector<fs::path> thermometers_;
  std::optional<double> overheatings_;
};

}  // namespace

std::unique_ptr<Sensors> cpu_sensors(std::span<const int> cores, const fs::path& root) {
  return std::make_unique<CpuSensors>(cores, root);
}

}  // namespace cnnbench
