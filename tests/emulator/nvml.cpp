#include <cstdint>
#include <cstdio>
#include <string>

#include "base/stopwatch.h"

// A stand-in for NVML beside the emulated GPUs. The second of them is hot, and has lost half of its PCIe lanes.
namespace {

struct Gpu {
  int bus;
};

template <class T>
int answer(T* result, int64_t value) {
  *result = value;
  return 0;
}

int answer_text(char* text, unsigned size, const std::string& value) {
  std::snprintf(text, size, "%s", value.c_str());
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NVML's.
extern "C" {
int nvmlInit_v2() { return 0; }
int nvmlDeviceGetHandleByPciBusId_v2(const char* address, Gpu** gpu) {
  static Gpu gpus[] = {{1}, {2}};
  *gpu = &gpus[std::stoi(address + 5) - 1];
  return 0;
}
int nvmlSystemGetDriverVersion(char* text, unsigned size) { return answer_text(text, size, "580.1"); }
int nvmlDeviceGetSerial(Gpu* gpu, char* text, unsigned size) {
  return answer_text(text, size, std::to_string(gpu->bus));
}
int nvmlDeviceGetClockInfo(Gpu* /*gpu*/, int kind, unsigned* megahertz) {
  return answer(megahertz, kind == 1 ? 1400 : 0);
}
int nvmlDeviceGetTemperature(Gpu* gpu, int /*sensor*/, unsigned* celsius) { return answer(celsius, 60 + gpu->bus); }
int nvmlDeviceGetTotalEnergyConsumption(Gpu* /*gpu*/, uint64_t* millijoules) {
  return answer(millijoules, 300e3 * cnnbench::seconds_now());
}
int nvmlDeviceGetCurrentClocksThrottleReasons(Gpu* gpu, uint64_t* reasons) {
  return answer(reasons, gpu->bus == 2 ? 0x24 : 0x04);
}
int nvmlDeviceGetTotalEccErrors(Gpu* /*gpu*/, int /*kind*/, int /*counter*/, uint64_t* count) {
  return answer(count, 3);
}
int nvmlDeviceGetCurrPcieLinkWidth(Gpu* gpu, unsigned* lanes) { return answer(lanes, 16 / gpu->bus); }
int nvmlDeviceGetEnforcedPowerLimit(Gpu* /*gpu*/, unsigned* /*milliwatts*/) { return 3; }  // Not supported.
}
// NOLINTEND(readability-identifier-naming)
