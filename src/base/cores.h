#pragma once

// Lists, counts and binds logical CPUs, which are identified by the kernel's numbers.

#include <span>
#include <string>
#include <vector>

namespace cnnbench {

// Returns the cores that the calling thread may use, sorted by topology.
std::vector<int> allowed_cores();
// Counts the cores that the process could use if it were not bound. A container or a scheduler may permit only some.
int count_permitted_cores();
// Counts the cores that the threads of the caller's pool may use between them.
int count_cores_of_pool();

// Whether the environment makes OpenMP bind each pool's threads to the same places, whatever the caller's mask.
bool openmp_binds_threads();
// Also binds the threads that the caller starts later. Memory follows, because a page goes to the NUMA node that first
// touches it.
void bind_to_cores(std::span<const int> cores);

// "0-7,16-23"
std::string format_cores(std::vector<int> cores);

}  // namespace cnnbench
