#include "job/job.h"

#include <atomic>
#include <cstdlib>
#include <set>

#include <dlfcn.h>

#include "base/cores.h"
#include "base/error.h"
#include "base/host.h"
#include "base/signals.h"
#include "comm/mpi/module.h"
#include "comm/thread_team.h"

namespace cnnbench {
namespace {

// MPI's own plug-ins need its symbols.
void* load_mpi() {
  use_mpi_beside_us();
  return dlopen("libcnnbench_mpi.so", RTLD_NOW | RTLD_GLOBAL);
}

std::unique_ptr<Interconnect> join_mpi(const Launcher& launcher, Timeouts timeouts) {
  void* module = load_mpi();
  if (module == nullptr) {
    throw UserError("{} started {} ranks, but this cnnbench cannot join them ({}). Build it where MPI is found.",
                    launcher.name, launcher.size, dlerror());
  }
  const auto join = reinterpret_cast<decltype(&cnnbench_join_mpi)>(dlsym(module, "cnnbench_join_mpi"));
  Interconnect* interconnect = join == nullptr ? nullptr : join(CNNBENCH_VERSION, launcher, timeouts);
  if (interconnect == nullptr) throw UserError("libcnnbench_mpi.so is from another version of cnnbench.");
  return std::unique_ptr<Interconnect>(interconnect);
}

std::unique_ptr<Interconnect> join(const JobOptions& options) {
  if (options.cluster) return join_cluster(*options.cluster, options.settings, options.timeouts);
  return options.launcher ? join_mpi(*options.launcher, options.timeouts) : nullptr;
}

std::vector<ProcessPlacement> gather_placements(Interconnect* interconnect) {
  const ProcessPlacement mine{host_name(), allowed_cores()};
  return interconnect == nullptr ? std::vector{mine} : interconnect->gather_values(mine);
}

// By default mpirun binds each rank to one core, however many there are.
void notice_idle_cores(const std::vector<ProcessPlacement>& placements) {
  std::set<int> used;
  for (const ProcessPlacement& placement : placements) {
    if (placement.host == placements[0].host) used.insert(placement.cores.begin(), placement.cores.end());
  }
  const int permitted = count_permitted_cores();
  if (2 * std::ssize(used) > permitted) return;
  print_notice(
      fmt::format("the ranks on {} may use only {} of its {} cores. To use all cores, start the ranks with 'cnnbench "
                  "launch', or give mpirun --bind-to none.",
                  placements[0].host, used.size(), permitted));
}

// The other replicas may be waiting for this one, so nothing can be unwound.
[[noreturn]] void fail_job(Interconnect* interconnect) {
  if (interconnect != nullptr) interconnect->fail(describe_current_exception());
  exit_with_error(describe_current_exception());
}

// Returns the signal that interrupted the replicas, or 0.
int run_replicas(const JobOptions& options, Interconnect* interconnect, absl::FunctionRef<void(const Replica&)> work) {
  if (options.launcher) require_same_settings(*interconnect, options.settings);
  const std::vector<ProcessPlacement> placements = gather_placements(interconnect);
  if (options.launcher || (!options.cluster && std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr))
    notice_idle_cores(placements);
  const int count = options.replicas_in_process;
  ThreadTeam all(count, interconnect), local(count, nullptr),
      totals(count, interconnect ? interconnect->running_totals() : nullptr);

  std::atomic<int> signal = 0;
  const auto run_replica = [&](int index, bool quiet) {
    set_quiet(quiet);
    try {
      work({.all = all.member(index),
            .in_step = (options.is_asynchronous ? local : all).member(index),
            .totals = options.is_asynchronous ? &totals.member(index) : nullptr,
            .interconnect = interconnect,
            .index_in_process = index,
            .place = place_among(placements, interconnect ? interconnect->rank() : 0, count, index)});
    } catch (const Interrupted& interrupted) {
      signal = interrupted.signal;
    } catch (...) {
      if (interconnect == nullptr && count == 1) throw;
      fail_job(interconnect);
    }
  };
  {
    std::vector<std::jthread> others;
    for (int index = 1; index < count; ++index) others.emplace_back(run_replica, index, true);
    run_replica(0, is_quiet());
  }
  return signal;
}

}  // namespace

bool can_join_mpi() { return std::getenv("PMIX_RANK") != nullptr && load_mpi() != nullptr; }

void run_job(const JobOptions& options, absl::FunctionRef<void(const Replica&)> work) {
  const std::unique_ptr<Interconnect> interconnect = join(options);
  int signal = 0;
  try {
    signal = run_replicas(options, interconnect.get(), work);
  } catch (...) {
    if (!interconnect) throw;
    fail_job(interconnect.get());
  }
  if (interconnect) interconnect->leave();
  if (signal != 0) throw Interrupted(signal);
}

}  // namespace cnnbench
