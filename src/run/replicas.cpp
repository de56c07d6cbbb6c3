#include "run/replicas.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include "base/cores.h"
#include "base/host.h"

namespace cnnbench {

SharedSettings resolved_settings(const Config& config, const Schedule& schedule) {
  const RateOptions& rate = config.rate;
  const Preprocessing& preprocessing = config.preprocessing;
  const int64_t side = config.network.image_size;
  return {
      {"the number of examples", std::to_string(schedule.epoch_size)},
      {"the number of steps", std::to_string(schedule.last_step)},
      {"the number of classes", std::to_string(config.network.classes)},
      {"the hash of the class names", fmt::format("{:x}", stable_hash(fmt::to_string(config.class_names)))},
      {"the learning rate", rate.initial ? fmt::to_string(*rate.initial) : "the model's"},
      {"the rate's warm-up in epochs", fmt::to_string(rate.warmup_epochs)},
      {"the suffix of --out", config.evaluation.predictions_file.extension()},
      {"the preprocessing", config.preprocessor_name},
      {"the mean and deviation",
       fmt::format("{} and {}", preprocessing.normalization.mean, preprocessing.normalization.deviation)},
      {"the resize",
       fmt::format("{} to {}{}", preprocessing.resize == ResizeMethod::kAntialiasedBicubic ? "bicubic" : "the usual",
                   preprocessing.evaluation_size({side, side}).height, preprocessing.squashes ? ", squashed" : "")},
      {"the model", config.model->name},
      {"the image size", std::to_string(side)},
      {"the kind of device", std::string(config.platform->name)}};
}

std::vector<RankRecord> gather_ranks(Team& team, const Device& device) {
  return team.gather_values(RankRecord{host_name(), device.label(), format_cores(allowed_cores())});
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
        "UCX_TLS or NCCL_IB_DISABLE. For gRPC, put the hosts' IPoIB addresses in the host lists.",
        idle));
  }
  return route.empty() ? library + " within the host" : fmt::format("{} over {}", library, route);
}

void serve_or_follow(const JobOptions& job, bool keeps_serving, bool serves_until_finished) {
  const Cluster cluster = job.cluster.value_or(Cluster());
  if (cluster.role == Cluster::Role::kController) {
    print_notice(
        "a controller only prints the log. Worker 0 writes the checkpoints and other files, so give those flags to "
        "worker 0.");
    return follow_cluster(cluster, job.settings, job.timeouts, log_line);
  }
  log_line(fmt::format("Running parameter server {}", cluster.index));
  if (!job.has_parameter_servers()) {
    print_notice("this mode does not use a parameter server, so this process idles until it is killed.");
    while (true) pause();
  }
  // A server's launcher may know less about the job than the workers' launcher does.
  SharedSettings settings = job.settings;
  std::erase_if(settings, [](const auto& term) { return term.second == kDefaultSetting; });
  for (bool goes_on = true; goes_on;) {
    const bool is_finished = serve_cluster(cluster, settings, job.timeouts, keeps_serving || serves_until_finished);
    goes_on = keeps_serving || (serves_until_finished && !is_finished);
  }
}

}  // namespace cnnbench
