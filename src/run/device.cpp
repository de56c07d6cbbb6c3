#include "run/device.h"

#include <cstdlib>

#include "base/cores.h"
#include "base/host.h"
#include "base/parallel.h"
#include "base/text.h"
#include "base/topology.h"

namespace cnnbench {
namespace {

// Ranks take their host's GPUs in turn, unless each rank sees only its own GPU.
int device_index(const Config& config, const ReplicaPlacement& place, int index_in_process) {
  if (config.platform->is_host) return place.index_on_host;
  const int count = config.platform->count();
  const bool is_rank = config.job.launcher || config.job.has_one_device;
  const int needed = is_rank ? place.on_host : config.job.replicas_in_process;
  if (is_rank && count == 1) return 0;
  if (needed > count) throw UserError("{} replicas need a GPU each, but {} has only {}.", needed, host_name(), count);
  return is_rank ? place.index_on_host : index_in_process;
}

ThreadOptions share_out_cores(const Config& config, const ReplicaPlacement& place) {
  // OMP_NUM_THREADS is for each replica, and a quota is for all that share the cores.
  const int usable = usable_cores() / (std::getenv("OMP_NUM_THREADS") == nullptr ? place.sharers : 1);
  int cores = std::max(place.sharers > 1 ? std::min<int>(usable, place.cores.size()) : usable, 1);
  // A thread that loses its core to the transfers delays all the others. So with enough cores, one is left for
  // transfers.
  constexpr int kPlenty = 16;
  if (config.step.exchanges && cores >= kPlenty) --cores;
  ThreadOptions threads = config.threads;
  if (threads.compute == 0) threads.compute = std::max(cores - (config.reads_pictures() ? threads.decoding : 0), 1);
  // A GPU's step needs one thread, so the other cores decode pictures.
  if (threads.decoding == 0)
    threads.decoding = config.platform->is_host ? std::max(cores - threads.compute, 0) : std::max(cores - 1, 1);
  return threads;
}

// Threads that take turns on a core wait for each other in every parallel loop.
void warn_of_crowded_cores(int threads) {
  const int cores = count_cores_of_pool();
  if (cores >= threads) return;
  print_notice(fmt::format(
      "warning: {} threads share {}, which is slow. {}, or give --num_intra_threads={}.", threads,
      count_of(cores, "core"),
      openmp_binds_threads() ? "Unset OMP_PROC_BIND, OMP_PLACES and GOMP_CPU_AFFINITY" : "Let the run use more cores",
      cores));
}

// Threads that fit in one NUMA node stay free, so that several small runs can share a machine.
void keep_threads_near_their_data(int threads) {
  const Topology& topology = Topology::of_this_machine();
  const std::vector<int> cores = allowed_cores();
  const NumaNodes nodes = topology.split_by_node(cores);
  if (nodes.size() > 1 && threads > topology.count_physical(nodes[0]) && !openmp_binds_threads())
    keep_threads_on(nodes);
}

}  // namespace

Device::Device(const Config& config, const ReplicaPlacement& place, int index_in_process)
    : platform(config.platform),
      index(device_index(config, place, index_in_process)),
      threads(share_out_cores(config, place)) {
  if (!platform->is_host && !platform->traits_of(index).has(config.precision)) {
    throw UserError(
        "GPU {} of {} is too old for {}, which needs compute capability 8.0. Give --precision=fp16 or fp32.", index,
        host_name(), config.precision.name);
  }
  if (place.sharers > 1 && openmp_binds_threads()) {
    throw UserError(
        "OMP_PROC_BIND, OMP_PLACES or GOMP_CPU_AFFINITY would put this host's {} replicas on the same cores. Unset "
        "them: each replica binds itself to its own cores.",
        place.sharers);
  }
  if (place.sharers > 1 && threads.compute <= std::ssize(place.cores)) bind_to_cores(place.cores);
  set_thread_count(threads.compute);
  if (platform->is_host && index == 0) warn_of_crowded_cores(threads.compute);
  if (platform->is_host) keep_threads_near_their_data(threads.compute);
  use_threads(threads.compute, config);
  available_bytes = backend->available_bytes() / (platform->is_host ? place.on_host : 1);
}

void Device::use_threads(int compute, const Config& config) {
  set_thread_count(threads.compute = compute);
  backend = platform->open({index, config.kernels, config.precision.is_tf32});
}

}  // namespace cnnbench
