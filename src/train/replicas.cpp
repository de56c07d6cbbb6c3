#include "train/replicas.h"

#include <cstdlib>

#include <absl/strings/str_split.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include "base/cores.h"
#include "base/host.h"
#include "base/parallel.h"
#include "base/text.h"

namespace cnnbench {
namespace {

// Ranks take their host's GPUs in turn, unless each is shown just its own.
int gpu_index(const Config& config, const Replica& replica) {
  const int count = config.gpus->count();
  const bool is_rank = config.job.launcher || config.job.has_one_device;
  const int needed = is_rank ? replica.place.on_host : config.job.replicas_in_process;
  if (is_rank && count == 1) return 0;
  if (needed > count) throw UserError("{} replicas need a GPU each, but {} has only {}.", needed, host_name(), count);
  return is_rank ? replica.place.index_on_host : replica.index_in_process;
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

}  // namespace

std::unique_ptr<Backend> open_device(Config& config, const Replica& replica) {
  const Place& place = replica.place;
  if (place.sharers > 1 && openmp_binds_threads()) {
    throw UserError(
        "OMP_PROC_BIND, OMP_PLACES or GOMP_CPU_AFFINITY would put this host's {} replicas on the same cores. Unset "
        "them: each replica binds itself.",
        place.sharers);
  }
  // OMP_NUM_THREADS is for each replica, and a quota for all that share the cores.
  const int usable = usable_cores() / (std::getenv("OMP_NUM_THREADS") == nullptr ? place.sharers : 1);
  config.use_cores(std::max(place.sharers > 1 ? std::min<int>(usable, place.cores.size()) : usable, 1));
  if (place.sharers > 1 && config.threads.compute <= std::ssize(place.cores)) bind_to_cores(place.cores);
  set_thread_count(config.threads.compute);
  if (config.gpus == nullptr) {
    if (replica.all.is_first()) warn_of_crowded_cores(config.threads.compute);
    return make_cpu_backend(config.kernels);
  }
  return config.gpus->open({gpu_index(config, replica), config.kernels, config.precision_name == "tf32"});
}

std::unique_ptr<Sensors> open_sensors(const Config& config, const Replica& replica) {
  return config.gpus ? gpu_sensors(config.gpus->pci_address(gpu_index(config, replica))) : cpu_sensors(allowed_cores());
}

std::string device_label(const Config& config, const Replica& replica) {
  return config.gpus ? fmt::format("{}:{}", kind_of_device(config.gpus), gpu_index(config, replica))
                     : fmt::format("cpu:{}", replica.place.index_on_host);
}

Terms resolved_terms(const Config& config, int64_t epoch_size) {
  const RateOptions& rate = config.rate;
  return {{"the number of examples", std::to_string(epoch_size)},
          {"the number of steps", std::to_string(config.last_step())},
          {"the number of classes", std::to_string(config.network.classes)},
          {"the hash of the class names", fmt::format("{:x}", stable_hash(fmt::to_string(config.class_names)))},
          {"the learning rate", rate.initial ? fmt::to_string(*rate.initial) : "the model's"},
          {"the rate's warm-up in epochs", fmt::to_string(rate.warmup_epochs)},
          {"the preprocessing", std::get<std::string>(config.flags.at("input_preprocessor"))},
          {"the model", config.model->name},
          {"the image size", std::to_string(config.network.image_size)},
          {"the kind of device", kind_of_device(config.gpus)}};
}

std::vector<RankRecord> gather_ranks(const Config& config, const Replica& replica) {
  const std::string device = device_label(config, replica);
  std::vector<RankRecord> ranks;
  for (const std::string& text :
       replica.all.gather(fmt::format("{} {} {}", device, format_cores(allowed_cores()), host_name()))) {
    const std::vector<std::string> words = absl::StrSplit(text, absl::MaxSplits(' ', 2));
    ranks.push_back({words.at(2), words.at(0), words.at(1)});
  }
  return ranks;
}

void gather_times(Team& team, const StepRecord& total, std::vector<RankRecord>& ranks) {
  auto rank = ranks.begin();
  for (const StepRecord& sums : team.gather_values(total)) {
    rank->steps = sums.step;
    rank->compute_seconds = sums.seconds - sums.input_wait_seconds - sums.communication_seconds;
    rank->input_seconds = sums.input_wait_seconds;
    rank++->communication_seconds = sums.communication_seconds;
  }
}

void log_placement(std::span<const RankRecord> ranks) {
  constexpr size_t kMostLines = 64;
  if (ranks.size() == 1) return;
  for (size_t i = 0; i < std::min(ranks.size(), kMostLines); ++i) {
    log_field(i == 0 ? "Ranks" : "",
              fmt::format("rank {}: {} on {}, cores {}", i, ranks[i].device, ranks[i].host, ranks[i].cores));
  }
  if (ranks.size() > kMostLines)
    log_field("", fmt::format("and {} more, which the record lists", ranks.size() - kMostLines));
}

std::string describe_transport(const std::string& library, const Replica& replica, const Traffic& traffic,
                               int64_t bytes) {
  if (replica.interconnect == nullptr) return library;
  const std::string route = traffic.route_of(bytes);
  const std::string idle = replica.place.has_other_hosts ? traffic.idle_infiniband(route) : "";
  if (!idle.empty()) {
    print_notice(fmt::format(
        "warning: this host has InfiniBand ({}), but the data did not use it. For MPI or NCCL, check the drivers and "
        "UCX_TLS or NCCL_IB_DISABLE. For gRPC, put the hosts' IPoIB addresses in the lists.",
        idle));
  }
  return route.empty() ? library + " within the host" : fmt::format("{} over {}", library, route);
}

void serve_or_follow(const JobOptions& job, bool keeps_serving, bool serves_until_finished) {
  const Cluster cluster = job.cluster.value_or(Cluster());
  if (cluster.role == Cluster::Role::kController) {
    print_notice("a controller only prints. Checkpoints and other files are worker 0's to write, by its own flags.");
    return follow_cluster(cluster, job.terms, job.patience, log_line);
  }
  log_line(fmt::format("Running parameter server {}", cluster.index));
  if (!job.has_parameter_servers()) {
    print_notice("this mode has no use for a ps, so it idles until it is killed.");
    while (true) pause();
  }
  // Its launcher may know less of the job than the workers'.
  Terms terms = job.terms;
  std::erase_if(terms, [](const auto& term) { return term.second == kDefaultTerm; });
  for (bool goes_on = true; goes_on;) {
    const bool is_finished = serve_cluster(cluster, terms, job.patience, keeps_serving || serves_until_finished);
    goes_on = keeps_serving || (serves_until_finished && !is_finished);
  }
}

}  // namespace cnnbench
