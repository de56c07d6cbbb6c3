#include "accept/joint_job.h"

#include <cstring>

#include <fcntl.h>
#include <netinet/in.h>
#include <unistd.h>

#include "accept/links.h"
#include "base/file.h"
#include "base/host.h"
#include "run/run.h"

namespace cnnbench {
namespace {

constexpr double kMostJointSeconds = 60;

int free_port() {
  const int probe = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{.sin_family = AF_INET};
  socklen_t size = sizeof(address);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(probe, generic, size) != 0 || getsockname(probe, generic, &size) != 0)
    throw UserError("cannot find a free port: {}.", std::strerror(errno));
  close(probe);
  return ntohs(address.sin_port);
}

}  // namespace

std::string own_address(const JobOptions& job, const ReplicaPlacement& place) {
  if (job.cluster) return job.cluster->workers[job.cluster->index];
  return fmt::format("{}:{}", place.has_other_hosts ? host_name() : "127.0.0.1", free_port());
}

JointJob::JointJob(const AcceptOptions& options, const Members& members, int rank)
    : options_(&options),
      rank_(rank),
      job_{.has_one_device = true, .settings = options.job.settings, .timeouts = options.job.timeouts} {
  if (members.addresses.size() < 2) return;
  const Cluster given = options.job.cluster.value_or(Cluster());
  Cluster cluster{.index = -1, .listen_address = given.listen_address, .token = members.token, .tls = given.tls};
  for (const auto& [member, address] : members.addresses) {
    if (member == rank) cluster.index = cluster.workers.size();
    cluster.workers.push_back(address);
  }
  if (cluster.workers.size() == options.hosts.size() && options.job.launcher && can_join_mpi()) {
    job_.launcher = options.job.launcher;
  } else if (cluster.index >= 0) {
    job_.cluster = cluster;
  }
}

std::filesystem::path JointJob::log_file() const { return options_->folder.path() / fmt::format("logs/{}.log", rank_); }

void JointJob::run(int64_t batch_on_cpu, const ReplicaPlacement& place) const {
  const AcceptanceFolder& folder = options_->folder;
  write_file(log_file(), "");
  const int log = open(log_file().c_str(), O_WRONLY | O_APPEND);
  for (const int output : {STDOUT_FILENO, STDERR_FILENO}) dup2(log, output);

  Config config = options_->configure(job_, batch_on_cpu);
  config.duration = std::min(options_->seconds, kMostJointSeconds);
  config.result_file = folder.joint_run_file();
  set_quiet(job_.cluster ? job_.cluster->index > 0 : rank_ > 0);
  run_job(job_, [&](Replica replica) {
    replica.place = place;  // Each keeps its device and cores, whoever is missing.
    const std::vector<LinkRecord> links =
        test_links(replica, *Device(config, place).backend, rank_, folder.read_device(rank_).host);
    if (replica.all.is_first()) folder.write(links);
    Sources synthetic;
    run_replica(config, replica, synthetic);
  });
}

std::string JointJob::close_log() const {
  constexpr std::string_view kMark = "cnnbench: error: ";
  const std::string log = read_cache(log_file()).value_or("");
  if (log.empty()) std::filesystem::remove(log_file());
  const size_t start = log.rfind(kMark);
  return start == std::string::npos ? "" : log.substr(start, log.find('\n', start) - start).substr(kMark.size());
}

}  // namespace cnnbench
