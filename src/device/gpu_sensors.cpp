#include <array>
#include <cstdint>

#include <dlfcn.h>
#include <fmt/format.h>

#include "device/sensors.h"

// NVML's functions are looked up at run time, so that no build needs its header. The constants are from nvml.h.
namespace cnnbench {
namespace {

constexpr int kSmClock = 1;
constexpr int kDieThermometer = 0;
constexpr int kCorrected = 0, kUncorrected = 1;
constexpr int kSinceDriverLoaded = 0;
constexpr std::pair<uint64_t, const char*> kThrottleBits[] = {
    {0x04, kPowerThrottle}, {0x08, "hardware slowdown"}, {0x20 | 0x40, kHeatThrottle}, {0x80, "power brake"}};

class GpuSensors : public Sensors {
 public:
  explicit GpuSensors(std::string pci_address) : pci_address_(std::move(pci_address)) {
    if (call("nvmlInit_v2")) call("nvmlDeviceGetHandleByPciBusId_v2", pci_address_.c_str(), &device_);
  }

  Reading read() override {
    Reading reading{
        .megahertz = get<unsigned>("nvmlDeviceGetClockInfo", kSmClock),
        .celsius = get<unsigned>("nvmlDeviceGetTemperature", kDieThermometer),
        .corrected_errors = get<uint64_t>("nvmlDeviceGetTotalEccErrors", kCorrected, kSinceDriverLoaded),
        .uncorrected_errors = get<uint64_t>("nvmlDeviceGetTotalEccErrors", kUncorrected, kSinceDriverLoaded)};
    if (const auto millijoules = get<uint64_t>("nvmlDeviceGetTotalEnergyConsumption"))
      reading.joules = *millijoules / 1e3;
    if (const auto reasons = get<uint64_t>("nvmlDeviceGetCurrentClocksThrottleReasons")) {
      std::set<std::string>& throttles = reading.throttles.emplace();
      for (const auto& [bits, name] : kThrottleBits) {
        if ((*reasons & bits) != 0) throttles.insert(name);
      }
    }
    return reading;
  }

  Facts identity() const override {
    return {{"pci_address", pci_address_},
            {"serial", text("nvmlDeviceGetSerial", device_)},
            {"uuid", text("nvmlDeviceGetUUID", device_)}};
  }

  Facts setup() const override {
    Facts facts{{"driver", text("nvmlSystemGetDriverVersion")}, {"vbios", text("nvmlDeviceGetVbiosVersion", device_)}};
    if (const auto total_free_used = get<std::array<uint64_t, 3>>("nvmlDeviceGetMemoryInfo"))
      facts["memory"] = fmt::format("{} MiB", (*total_free_used)[0] >> 20);
    if (const auto width = get<unsigned>("nvmlDeviceGetCurrPcieLinkWidth"))
      facts["link_width"] = fmt::format("x{}", *width);
    // The current PCIe generation drops while the GPU is idle.
    if (const auto generation = get<unsigned>("nvmlDeviceGetMaxPcieLinkGeneration"))
      facts["link_generation"] = std::to_string(*generation);
    if (const auto milliwatts = get<unsigned>("nvmlDeviceGetEnforcedPowerLimit"))
      facts["power_limit"] = fmt::format("{} W", *milliwatts / 1000);
    if (int is_on = 0, will_be_on = 0; call("nvmlDeviceGetEccMode", device_, &is_on, &will_be_on))
      facts["ecc"] = is_on != 0 ? "on" : "off";
    return facts;
  }

  std::string source() const override {
    return library_ == nullptr ? "NVML, which is missing (no libnvidia-ml.so.1)" : "NVML";
  }

 private:
  template <class... Arguments>
  bool call(const char* name, Arguments... arguments) const {
    void* function = library_ == nullptr ? nullptr : dlsym(library_, name);
    return function != nullptr && reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
  }

  template <class T, class... Arguments>
  std::optional<T> get(const char* name, Arguments... arguments) const {
    T value{};
    return call(name, device_, arguments..., &value) ? std::optional(value) : std::nullopt;
  }

  template <class... Arguments>
  std::string text(const char* name, Arguments... arguments) const {
    std::array<char, 128> buffer{};
    return call(name, arguments..., buffer.data(), unsigned{buffer.size() - 1}) ? buffer.data() : "";
  }

  std::string pci_address_;
  void* library_ = dlopen("libnvidia-ml.so.1", RTLD_NOW);  // Stays loaded.
  void* device_ = nullptr;                                 // If it stays null, NVML refuses each call.
};

}  // namespace

std::unique_ptr<Sensors> gpu_sensors(const std::string& pci_address) {
  return std::make_unique<GpuSensors>(pci_address);
}

}  // namespace cnnbench
