#pragma once

// Reads the sensors of a CPU or a GPU. A reading never fails: a value that the system does not provide is left empty.

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>

namespace cnnbench {

struct Reading {
  std::optional<double> megahertz;
  std::optional<double> celsius;
  std::optional<std::set<std::string>> throttles;  // Why it runs below its full clock.
  // The counters below only grow.
  std::optional<double> joules;
  std::optional<double> corrected_errors;
  std::optional<double> uncorrected_errors;
};

inline constexpr const char* kHeatThrottle = "heat";
inline constexpr const char* kPowerThrottle = "power limit";  // A healthy GPU at full load reaches this limit.

class Sensors {
 public:
  using Facts = std::map<std::string, std::string>;

  virtual ~Sensors() = default;

  virtual Reading read() = 0;
  // identity() distinguishes the device from others of the same model. setup() should be identical in all of them.
  virtual Facts identity() const = 0;
  virtual Facts setup() const = 0;
  // Names the source of the readings, to explain why some are missing.
  virtual std::string source() const = 0;
};

// Reads the sockets of these cores, and counts the cores' share of the energy. `root` is the folder that holds /proc
// and /sys.
std::unique_ptr<Sensors> cpu_sensors(std::span<const int> cores, const std::filesystem::path& root = "/");
// Reads from NVML, which comes with NVIDIA's driver.
std::unique_ptr<Sensors> gpu_sensors(const std::string& pci_address);

}  // namespace cnnbench
