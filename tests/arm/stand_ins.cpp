// Stands in for Highway's library, and for the parts of cnnbench that need other libraries.

#include <cstdio>
#include <cstdlib>

#include <asm/hwcap.h>
#include <hwy/nanobenchmark.h>
#include <hwy/targets.h>
#include <sys/auxv.h>

#include "backend/cpu/host_backend.h"
#include "base/host.h"

namespace hwy {

int64_t SupportedTargets() { return HWY_NEON_WITHOUT_AES | (getauxval(AT_HWCAP2) & HWCAP2_BF16 ? HWY_NEON_BF16 : 0); }

ChosenTarget& GetChosenTarget() {
  static ChosenTarget chosen;
  return chosen;
}

int Unpredictable1() { return 1; }

void Abort(const char* file, int line, const char* format, ...) {
  std::fprintf(stderr, "%s:%d: %s\n", file, line, format);
  std::abort();
}

}  // namespace hwy

namespace cnnbench {

std::string cpu_name() { return "emulated"; }
int64_t available_memory_bytes(const std::filesystem::path& /*root*/) { return int64_t{1} << 30; }
int64_t peak_resident_bytes() { return 0; }

std::unique_ptr<Backend> make_cpu_backend(KernelSet kernels) { return std::make_unique<cpu::HostBackend>(kernels); }

}  // namespace cnnbench
