#pragma once

// Reports facts about this machine. `root` is the folder that holds /proc and /sys.

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>

namespace cnnbench {

// Returns the rest of the first line of `file` that starts with `key`, or an empty string if it cannot be read.
std::string line_after(const std::filesystem::path& file, std::string_view key = "");

// Returns the value of an environment variable, or an empty string if it is not set.
std::string text_in_variable(const char* name);

std::string host_name();
std::string cpu_name();

// The cores that this process may keep busy, given its affinity mask, OMP_NUM_THREADS and cgroup quotas.
int usable_cores(const std::filesystem::path& root = "/");

// The memory that this process can still take, given other processes, cgroup limits and `ulimit -v`.
int64_t available_memory_bytes(const std::filesystem::path& root = "/");

int64_t peak_resident_bytes();
// Gives freed memory back to the system, and lets the peak start again from what is left.
void forget_peak_resident_bytes();

// These counters only grow. Those that the system does not provide stay 0.
struct CoreUsage {
  // Summed over the cores that were asked about.
  double seconds = 0;
  double busy_seconds = 0;
  double stolen_seconds = 0;  // Time taken by a hypervisor.
  int64_t overheatings = 0;

  double own_seconds = 0;        // CPU time of this process, on any core.
  double throttled_seconds = 0;  // Time lost to a cgroup's quota.
};
CoreUsage core_usage(std::span<const int> cores, const std::filesystem::path& root = "/");

// The environment variables that tune the libraries under a run, or choose its devices.
std::map<std::string, std::string> tuning_variables();

}  // namespace cnnbench
