#include <algorithm>
#include <atomic>
#include <numeric>

#include "base/stopwatch.h"
#include "cli/commands.h"
#include "cli/configure_job.h"
#include "cli/devices.h"
#include "comm/collectives.h"
#include "train/replicas.h"

namespace cnnbench {
namespace {

struct SumTrial {
  double seconds;
  int64_t wrong;  // Elements.
};

// Small whole numbers, whose sum is exact in any order.
float term_of(int rank, int64_t index) { return (index + rank) % 251 + 1; }

int64_t count_wrong(std::span<const float> sums, int ranks) {
  std::array<float, 251> expected{};
  for (size_t i = 0; i < expected.size(); ++i) {
    for (int rank = 0; rank < ranks; ++rank) expected[i] += term_of(rank, i);
  }
  int64_t wrong = 0;
  for (size_t i = 0; i < sums.size(); ++i) wrong += sums[i] != expected[i % expected.size()] ? 1 : 0;
  return wrong;
}

// The time is the mean over the ranks, as in nccl-tests.
SumTrial try_sum(Team& team, Backend& backend, Collective& collective, int64_t bytes) {
  std::vector<float> values(bytes / sizeof(float));
  for (size_t i = 0; i < values.size(); ++i) values[i] = term_of(team.rank(), i);
  const Buffer buffer = backend.allocate(bytes);
  const Task task = collective.all_reduce(buffer.get(), {DType::kF32, {std::ssize(values)}});
  Stream& stream = backend.stream(Lane::kTransfer);
  backend.upload(buffer.get(), values.data(), bytes);
  task(stream);
  stream.synchronize();
  backend.download(values.data(), buffer.get(), bytes);
  const int64_t wrong = count_wrong(values, team.size());

  const int64_t repeats = std::clamp<int64_t>((int64_t{256} << 20) / bytes, 3, 20);
  team.meet();
  const Stopwatch stopwatch;
  for (int64_t i = 0; i < repeats; ++i) task(stream);
  stream.synchronize();
  SumTrial all{};
  for (const SumTrial& own : team.gather_values(SumTrial{stopwatch.seconds() / repeats, wrong}))
    all = {all.seconds + own.seconds / team.size(), all.wrong + own.wrong};
  return all;
}

// Returns whether all sums were right.
bool time_sums(Config config, const Replica& replica, int64_t most_bytes) {
  Team& team = replica.all;
  const std::unique_ptr<Backend> backend = open_device(config, replica);
  const std::unique_ptr<Collective> collective =
      make_collective(replica, *backend, 1, !config.job.has_parameter_servers());
  log_placement(gather_ranks(config, replica));
  log_line(
      fmt::format("{:>12} {:>12} {:>12} {:>12} {:>8}", "bytes", "time (us)", "algbw (GB/s)", "busbw (GB/s)", "wrong"));
  const Traffic traffic;
  bool is_right = true;
  for (int64_t bytes = sizeof(float); bytes <= most_bytes; bytes *= 4) {
    const auto [seconds, wrong] = try_sum(team, *backend, *collective, bytes);
    const double rate = bytes / seconds / 1e9;
    log_line(fmt::format("{:>12} {:>12.1f} {:>12.3f} {:>12.3f} {:>8}", bytes, 1e6 * seconds, rate,
                         rate * 2 * (team.size() - 1) / team.size(), wrong));
    is_right = is_right && wrong == 0;
  }
  log_field("Transport", describe_transport(collective->name(), replica, traffic, most_bytes));
  log_field("Sums", is_right ? "all right" : "WRONG");
  return is_right;
}

}  // namespace

void allreduce_command(Arguments arguments) {
  const Flags flags = parse_job_flags(arguments);
  flags.allow_only("allreduce", {"device", "nvidia_libraries", "max_bytes", "num_gpus", "variable_update", "job_name",
                                 "task_index", "ps_hosts", "worker_hosts", "hosts", "keep_serving", "peer_timeout_secs",
                                 "tls_certificate", "tls_key", "tls_authority"});
  Config config{.job = configure_job(flags)};
  config.job.terms["the command"] = "allreduce";
  if (flags.get<std::string>("job_name") == "ps") return serve_or_follow(config.job, flags.get<bool>("keep_serving"));
  if (config.job.replicas() == 1 && !config.job.has_parameter_servers())
    throw UserError("allreduce needs several replicas: --num_gpus, 'cnnbench launch -np N allreduce' or host lists.");
  config.gpus = choose_gpus(flags);

  std::atomic<bool> is_right = true;
  run_job(config.job, [&](const Replica& replica) {
    if (!time_sums(config, replica, flags.get<int64_t>("max_bytes"))) is_right = false;
  });
  if (!is_right) throw FaultFound();
}

}  // namespace cnnbench
