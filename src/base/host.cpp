#include "base/host.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <limits>
#include <optional>
#include <sstream>
#include <vector>

#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <malloc.h>
#include <omp.h>
#include <unistd.h>

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

// Returns nothing if the file is absent, or holds "max" or -1, which mean that there is no limit.
std::optional<int64_t> number_in(const fs::path& file, std::string_view key = "") {
  const int64_t number = std::strtoll(line_after(file, key).c_str(), nullptr, 10);
  return number > 0 ? std::optional(number) : std::nullopt;
}

// This process's cgroups and their ancestors, in both versions of the hierarchy. Any of them may hold a limit.
std::vector<fs::path> cgroup_folders(const fs::path& root) {
  std::vector<fs::path> folders;
  std::ifstream lines(root / "proc/self/cgroup");
  for (std::string line; std::getline(lines, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));  // id:controllers:path
    if (fields.size() != 3) continue;
    fs::path folder = root / "sys/fs/cgroup" / fields[1];
    folders.push_back(folder);
    for (const fs::path& name : fs::path(fields[2]).relative_path()) folders.push_back(folder /= name);
  }
  return folders;
}

std::optional<double> cpu_quota(const fs::path& cgroup) {
  if (const auto quota = number_in(cgroup / "cpu.max")) {  // "QUOTA PERIOD"
    return 1.0 * *quota / number_in(cgroup / "cpu.max", std::to_string(*quota)).value_or(100000);
  }
  const auto quota = number_in(cgroup / "cpu.cfs_quota_us");
  const auto period = number_in(cgroup / "cpu.cfs_period_us");
  return quota && period ? std::optional(1.0 * *quota / *period) : std::nullopt;
}

}  // namespace

std::string line_after(const fs::path& file, std::string_view key) {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(key)) return line.substr(std::min(line.find_first_not_of(": \t", key.size()), line.size()));
  }
  return "";
}

std::string text_in_variable(const char* name) { return std::string(absl::NullSafeStringView(std::getenv(name))); }

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string cpu_name() {
  const std::string name = line_after("/proc/cpuinfo", "model name");
  return name.empty() ? "CPU part " + line_after("/proc/cpuinfo", "CPU part") : name;  // Arm gives only a number.
}

int usable_cores(const fs::path& root) {
  static const int kOpenMpDefault = omp_get_max_threads();
  int cores = kOpenMpDefault;
  for (const fs::path& cgroup : cgroup_folders(root)) {
    // Rounds down, because a throttled thread delays all the others at each barrier.
    if (const auto quota = cpu_quota(cgroup)) cores = std::clamp(static_cast<int>(*quota), 1, cores);
  }
  return cores;
}

int64_t available_memory_bytes(const fs::path& root) {
  int64_t bytes = std::numeric_limits<int64_t>::max();
  if (const auto kibibytes = number_in(root / "proc/meminfo", "MemAvailable")) bytes = *kibibytes * 1024;
  for (const fs::path& cgroup : cgroup_folders(root)) {
    for (const auto& [limit_file, used_key] :
         {std::pair{"memory.max", "anon "}, {"memory.limit_in_bytes", "total_rss "}}) {
      if (const auto limit = number_in(cgroup / limit_file)) {
        bytes = std::min(bytes, *limit - number_in(cgroup / "memory.stat", used_key).value_or(0));
      }
    }
  }
  if (const auto limit = number_in(root / "proc/self/limits", "Max address space")) {
    bytes = std::min(bytes, *limit - number_in(root / "proc/self/status", "VmSize").value_or(0) * 1024);
  }
  return std::max<int64_t>(bytes, 0);
}

// Avoids getrusage, which inherits the peak of the parent process.
int64_t peak_resident_bytes() { return number_in("/proc/self/status", "VmHWM").value_or(0) * 1024; }

void forget_peak_resident_bytes() {
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << "5";
}

CoreUsage core_usage(std::span<const int> cores, const fs::path& root) {
  CoreUsage usage{.own_seconds = 1.0 * std::clock() / CLOCKS_PER_SEC};
  const double tick = 1.0 / sysconf(_SC_CLK_TCK);
  std::ifstream lines(root / "proc/stat");
  for (std::string line; std::getline(lines, line) && line.starts_with("cpu");) {
    std::istringstream words(line.substr(3));
    int core = -1;
    double user = 0, nice = 0, system = 0, idle = 0, waiting = 0, interrupts = 0, soft_interrupts = 0, stolen = 0;
    words >> core >> user >> nice >> system >> idle >> waiting >> interrupts >> soft_interrupts >> stolen;
    if (line.starts_with("cpu ") || std::ranges::count(cores, core) == 0) continue;
    usage.seconds += tick * (user + nice + system + idle + waiting + interrupts + soft_interrupts + stolen);
    usage.busy_seconds += tick * (user + nice + system);
    usage.stolen_seconds += tick * stolen;
    const fs::path counters = root / fmt::format("sys/devices/system/cpu/cpu{}/thermal_throttle", core);
    for (const char* name : {"core_throttle_count", "package_throttle_count"})
      usage.overheatings += number_in(counters / name).value_or(0);
  }
  for (const fs::path& cgroup : cgroup_folders(root)) {
    if (!cpu_quota(cgroup)) continue;
    usage.throttled_seconds += 1e-6 * number_in(cgroup / "cpu.stat", "throttled_usec").value_or(0) +
                               1e-9 * number_in(cgroup / "cpu.stat", "throttled_time").value_or(0);
  }
  return usage;
}

std::map<std::string, std::string> tuning_variables() {
  constexpr std::string_view kPrefixes[] = {"CUBLAS_", "CUDA_", "CUDNN_",     "DNNL_",       "FI_",   "GOMP_",
                                            "KMP_",    "NCCL_", "OMP_",       "ONEDNN_",     "PSM2_", "PSM3_",
                                            "UCX_",    "ZE_",   "LD_PRELOAD", "NVIDIA_TF32_"};
  std::map<std::string, std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (std::ranges::any_of(kPrefixes, [&](std::string_view prefix) { return text.starts_with(prefix); }))
      variables.insert(std::pair<std::string, std::string>(absl::StrSplit(text, absl::MaxSplits('=', 1))));
  }
  variables.erase("CUDA_HOME");  // Only compilers use it.
  return variables;
}

}  // namespace cnnbench
