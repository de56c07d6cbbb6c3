#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

// Facts about this machine. `root` is where /proc and /sys are found.
namespace cnnbench {

std::string host_name();
std::string cpu_name();

// The cores that this process may keep busy, given its affinity mask, OMP_NUM_THREADS and cgroup quotas.
int usable_cores(const std::filesystem::path& root = "/");

// The memory that this process can still take, given other processes, cgroup limits and `ulimit -v`.
int64_t available_memory_bytes(const std::filesystem::path& root = "/");

int64_t peak_resident_bytes();

}  // namespace cnnbench
