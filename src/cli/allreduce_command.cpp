#include <algorithm>
#include <atomic>

#include "base/file.h"
#include "cli/commands.h"
#include "cli/configure_job.h"
#include "cli/devices.h"
#include "job/collectives.h"
#include "job/sum_trial.h"
#include "report/prediction.h"
#include "run/replicas.h"

namespace cnnbench {
namespace {

// Returns whether all sums were right.
bool time_sums(const Config& config, const Replica& replica, int64_t most_bytes) {
  Team& team = replica.all;
  const Device device(config, replica.place, replica.index_in_process);
  const std::unique_ptr<Backend>& backend = device.backend;
  const std::unique_ptr<Collective> collective =
      make_collective(replica, *backend, !config.job.has_parameter_servers());
  log_placement(gather_ranks(team, device));
  log_line(
      fmt::format("{:>12} {:>12} {:>12} {:>12} {:>8}", "bytes", "time (us)", "algbw (GB/s)", "busbw (GB/s)", "wrong"));
  const Traffic traffic;
  bool is_right = true;
  Link link;
  for (int64_t bytes = sizeof(float); bytes <= most_bytes; bytes *= 4) {
    const auto [seconds, wrong] =
        try_sum(team, *backend, *collective, bytes, std::clamp<int64_t>((int64_t{256} << 20) / bytes, 3, 20));
    link.learn_from_sum(bytes, seconds, team.size());
    const double rate = bytes / seconds / 1e9;
    log_line(fmt::format("{:>12} {:>12.1f} {:>12.3f} {:>12.3f} {:>8}", bytes, 1e6 * seconds, rate,
                         rate * 2 * (team.size() - 1) / team.size(), wrong));
    is_right = is_right && wrong == 0;
  }
  log_field("Link", fmt::format("--bandwidth={:.4g}MB/s --latency={:.4g}us, for 'cnnbench predict'",
                                link.bytes_per_second / 1e6, 1e6 * link.latency_seconds));
  if (!config.result_file.empty() && !is_quiet()) write_file(config.result_file, to_json(link));
  log_field("Transport", describe_transport(collective->name(), replica, traffic, most_bytes));
  log_field("Sums", is_right ? "all right" : "WRONG");
  return is_right;
}

}  // namespace

void allreduce_command(Arguments arguments) {
  const Flags flags = parse_job_flags(arguments);
  flags.allow_only_those_of("allreduce");
  Config config{.job = configure_job(flags), .result_file = flags.text("result_file")};
  config.job.settings["the command"] = "allreduce";
  if (flags.text("job_name") == "ps") return serve_or_follow(config.job, flags.get<bool>("keep_serving"));
  if (config.job.replicas() == 1 && !config.job.has_parameter_servers())
    throw UserError("allreduce needs several replicas: --num_gpus, 'cnnbench launch -np N allreduce' or host lists.");
  config.platform = &choose_platform(flags);

  std::atomic<bool> is_right = true;
  run_job(config.job, [&](const Replica& replica) {
    if (!time_sums(config, replica, flags.get<int64_t>("max_bytes"))) is_right = false;
  });
  if (!is_right) throw FaultFound();
}

}  // namespace cnnbench
