#include "base/cores.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <thread>

#include <fmt/format.h>
#include <omp.h>
#include <sched.h>

#include "base/topology.h"

namespace cnnbench {
namespace {

using CoreMask = std::array<cpu_set_t, 8>;  // One cpu_set_t holds only 1,024 cores.

}  // namespace

std::vector<int> allowed_cores() {
  CoreMask mask{};
  sched_getaffinity(0, sizeof(mask), mask.data());
  // OpenMP may have narrowed the mask to its first place.
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> in_place(omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, in_place.data());
    for (const int core : in_place) CPU_SET_S(core, sizeof(mask), mask.data());
  }
  std::vector<int> cores;
  for (size_t core = 0; core < 8 * sizeof(mask); ++core) {
    if (CPU_ISSET_S(core, sizeof(mask), mask.data())) cores.push_back(core);
  }
  Topology::of_this_machine().sort(cores);
  return cores;
}

int count_permitted_cores() {
  CoreMask mask{};
  std::memset(mask.data(), 0xFF, sizeof(mask));
  std::thread([&] {  // The kernel narrows the mask to what is permitted.
    sched_setaffinity(0, sizeof(mask), mask.data());
    sched_getaffinity(0, sizeof(mask), mask.data());
  })
      .join();
  return CPU_COUNT_S(sizeof(mask), mask.data());
}

int count_cores_of_pool() {
  CoreMask all{};
#pragma omp parallel
  {
    CoreMask own{};
    sched_getaffinity(0, sizeof(own), own.data());
#pragma omp critical
    CPU_OR_S(sizeof(all), all.data(), all.data(), own.data());
  }
  return CPU_COUNT_S(sizeof(all), all.data());
}

bool openmp_binds_threads() { return omp_get_proc_bind() != omp_proc_bind_false; }

void bind_to_cores(std::span<const int> cores) {
  CoreMask mask{};
  for (const int core : cores) CPU_SET_S(core, sizeof(mask), mask.data());
  sched_setaffinity(0, sizeof(mask), mask.data());
}

std::string format_cores(std::vector<int> cores) {
  std::ranges::sort(cores);
  std::string text;
  for (size_t first = 0, last = 0; first < cores.size(); first = ++last) {
    while (last + 1 < cores.size() && cores[last + 1] == cores[last] + 1) ++last;
    text += fmt::format("{}{}", text.empty() ? "" : ",", cores[first]);
    if (last > first) text += fmt::format("-{}", cores[last]);
  }
  return text;
}

}  // namespace cnnbench
