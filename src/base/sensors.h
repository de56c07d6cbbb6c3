#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>

// What a device tells of itself. No reading is an error: what the system withholds is left empty.
namespace cnnbench {

struct Reading {
  std::optional<double> megahertz;
  std::optional<double> celsius;
  std::optional<std::set<std::string>> throttles;  // Why it runs below its full clock.
  // Counters that only grow.
  std::optional<double> joules;
  std::optional<double> corrected_errors;
  std::optional<double> uncorrected_errors;
};

inline constexpr const char* kHeatThrottle = "heat";
inline constexpr const char* kPowerThrottle = "power limit";  // Which a healthy GPU at full load reaches.

class Sensors {
 public:
  using Facts = std::map<std::string, std::string>;

  virtual ~Sensors() = default;

  virtual Reading read() = 0;
  // What tells it from its like, and what should be the same in all of those.
  virtual Facts identity() const = 0;
  virtual Facts setup() const = 0;
  // Where the readings come from, to explain those that are missing.
  virtual std::string source() const = 0;
};

// Of the sockets of these cores, with the cores' part of their energy. `root` is where /proc and /sys are found.
std::unique_ptr<Sensors> cpu_sensors(std::span<const int> cores, const std::filesystem::path& root = "/");
// From NVML, which comes with NVIDIA's driver.
std::unique_ptr<Sensors> gpu_sensors(const std::string& pci_address);

}  // namespace cnnbench
