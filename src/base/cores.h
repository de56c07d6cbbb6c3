#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

// Logical CPUs, by the kernel's numbers. `root` is where /sys is found.
namespace cnnbench {

// By NUMA node and then by physical core, so that an even cut keeps both whole where it can.
void sort_by_topology(std::vector<int>& cores, const std::filesystem::path& root = "/");
// Those that the calling thread may use, in that order.
std::vector<int> allowed_cores();
// How many the process could use if it were not bound. A container or a scheduler may permit only some.
int count_permitted_cores();
// How many the calling thread's pool may use, all its threads together.
int count_cores_of_pool();
int count_numa_nodes(std::span<const int> cores, const std::filesystem::path& root = "/");

// Whether the environment makes OpenMP bind each pool's threads to the same places, whatever the caller's mask.
bool openmp_binds_threads();
// Also for the threads that the caller starts later. Memory follows, as it goes to the node that first touches it.
void bind_to_cores(std::span<const int> cores);

// "0-7,16-23"
std::string format_cores(std::vector<int> cores);

}  // namespace cnnbench
