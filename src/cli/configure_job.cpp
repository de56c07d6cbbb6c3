#include "cli/configure_job.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/ranges.h>
#include <fmt/std.h>
#include <re2/re2.h>

#include "base/host.h"

namespace cnnbench {
namespace {

// algorithm[#shards], then any number of :limit:algorithm[#shards].
void check_all_reduce_spec(const std::string& spec) {
  constexpr std::string_view kAlgorithms[] = {"nccl",       "xring",      "pscpu",       "psgpu",     "nccl/xring",
                                              "nccl/rechd", "nccl/pscpu", "pscpu/pscpu", "collective"};
  const std::string choice = fmt::format(R"(({})(#\d+)?)", fmt::join(kAlgorithms, "|"));
  if (!RE2::FullMatch(spec, fmt::format(R"({0}(:\d+[kKMGT]?:{0})*)", choice))) {
    throw UserError(
        "--all_reduce_spec={} is malformed. Valid examples are nccl and pscpu:32k:xring#2. The algorithms are {}.",
        spec, fmt::join(kAlgorithms, ", "));
  }
}

SharedSettings shared_settings_of(const Flags& flags) {
  const auto text_of = [](const auto& value) { return fmt::format("{}", value); };
  SharedSettings settings{{"the version", CNNBENCH_VERSION},
                          {"--data_dir", flags.is_changed("data_dir") ? "given" : kDefaultSetting}};
  // Its path may differ between hosts. It changes the default rate.
  settings["--init_weights"] = flags.is_changed("init_weights") ? "given" : kDefaultSetting;
  for (const Flag& flag : all_flags()) {
    if (flag.reach == Reach::kProcess) continue;
    settings[fmt::format("--{}", flag.name)] =
        flags.is_changed(flag.name) ? std::visit(text_of, flags.values.at(std::string(flag.name))) : kDefaultSetting;
  }
  return settings;
}

std::vector<std::string> addresses_in(const Flags& flags, std::string_view name) {
  std::vector<std::string> addresses = absl::StrSplit(flags.text(name), ',', absl::SkipWhitespace());
  for (std::string& address : addresses) {
    absl::RemoveExtraAsciiWhitespace(&address);
    const size_t colon = address.rfind(':');
    const bool has_host = colon != std::string::npos && colon > 0 && address.find_first_of("/ ") == std::string::npos &&
                          (address.find(':') == colon || (address.front() == '[' && address[colon - 1] == ']'));
    int port = 0;
    if (!has_host || !absl::SimpleAtoi(address.substr(colon + 1), &port) || port < 1 || port > 65535)
      throw UserError("--{}: '{}' is not host:port.", name, address);
  }
  return addresses;
}

std::optional<Cluster::Tls> tls_of(const Flags& flags) {
  constexpr std::array kNames{"tls_certificate", "tls_key", "tls_authority"};
  const auto given = std::ranges::count_if(kNames, [&](const char* name) { return flags.is_changed(name); });
  if (given == 0) return std::nullopt;
  if (given < std::ssize(kNames)) throw UserError("TLS needs all of --{}.", fmt::join(kNames, ", --"));
  return Cluster::Tls{flags.text(kNames[0]), flags.text(kNames[1]), flags.text(kNames[2])};
}

Cluster cluster_of(const Flags& flags, const std::string& mode) {
  const std::string role = flags.text("job_name");
  const bool has_servers = mode == "parameter_server" || mode == "distributed_replicated";
  Cluster cluster{.role = role == "ps"           ? Cluster::Role::kServer
                          : role == "controller" ? Cluster::Role::kController
                                                 : Cluster::Role::kWorker,
                  .index = static_cast<int>(flags.get<int64_t>("task_index")),
                  .workers = addresses_in(flags, "worker_hosts"),
                  .listen_address = flags.text("listen_address"),
                  .token = text_in_variable("CNNBENCH_TOKEN"),
                  .tls = tls_of(flags)};
  if (has_servers) cluster.parameter_servers = addresses_in(flags, "ps_hosts");
  if (mode == "distributed_all_reduce" && flags.is_changed("controller_host"))
    cluster.controller = flags.text("controller_host");

  if (!has_servers && !mode.ends_with("all_reduce")) {
    throw UserError("--variable_update={} does not take --job_name. With host lists, use {}.", mode,
                    mode == "replicated" ? "distributed_replicated" : "parameter_server or collective_all_reduce");
  }
  if (role == "controller" && !cluster.controller)
    throw UserError("a controller needs --variable_update=distributed_all_reduce and --controller_host.");
  if (cluster.workers.empty()) throw UserError("--job_name needs --worker_hosts.");
  if (has_servers && cluster.parameter_servers.empty()) throw UserError("--variable_update={} needs --ps_hosts.", mode);
  const size_t count = role == "ps" ? cluster.servers().size() : role == "worker" ? cluster.workers.size() : 1;
  if (std::cmp_greater_equal(cluster.index, count) && (has_servers || role != "ps"))
    throw UserError("--task_index={} is too high: the job has {} with the role {}, and the index starts at 0.",
                    cluster.index, count, role);
  for (const std::string& address : cluster.servers()) {
    if (std::ranges::count(cluster.servers(), address) > 1)
      throw UserError("{} appears twice in a host list.", address);
  }
  return cluster;
}

void configure_ranks(const std::string& mode, JobOptions& job) {
  job.launcher = find_launcher();
  if (job.launcher && mode != "horovod") {
    throw UserError(
        "{} started {} ranks, which under --variable_update={} would each train alone. Use --variable_update=horovod, "
        "or start one process.",
        job.launcher->name, job.launcher->size, mode);
  }
  if (mode != "horovod" || job.replicas_in_process == 1) return;
  if (!job.launcher || job.launcher->local_size != job.replicas_in_process) {
    throw UserError(
        "under horovod each rank has one device, so leave --num_gpus={0} out and start the ranks with "
        "'cnnbench launch -np {0}'.",
        job.replicas_in_process);
  }
  print_notice(fmt::format("--num_gpus={} is the number of ranks on this host, so each rank takes one device.",
                           std::exchange(job.replicas_in_process, 1)));
}

}  // namespace

Flags parse_job_flags(std::span<const std::string> arguments) {
  Flags flags = parse_flags(arguments);
  if (const std::optional<Launcher> launcher = find_launcher(); launcher && !flags.is_changed("job_name")) {
    set_quiet(launcher->rank > 0);
    flags.set_unless_given("variable_update", std::string("horovod"));
  }
  apply_presets(flags);
  return flags;
}

JobOptions configure_job(const Flags& flags) {
  const std::string mode = flags.text("variable_update");
  if (flags.is_changed("all_reduce_spec")) check_all_reduce_spec(flags.text("all_reduce_spec"));
  JobOptions job{.replicas_in_process = static_cast<int>(flags.get<int64_t>("num_gpus")),
                 .settings = shared_settings_of(flags),
                 .timeouts = {flags.get<double>("peer_timeout_secs")}};
  if (!flags.is_changed("job_name")) {
    if (mode == "distributed_replicated")
      throw UserError("--variable_update={} needs --job_name and host lists.", mode);
    if (flags.is_changed("worker_hosts")) print_notice("without --job_name the host lists have no effect.");
    configure_ranks(mode, job);
    return job;
  }

  const Cluster& cluster = job.cluster.emplace(cluster_of(flags, mode));
  job.settings["the number of workers"] = std::to_string(cluster.workers.size());
  job.settings["the number of servers"] = std::to_string(cluster.servers().size());
  job.is_asynchronous = !flags.get<bool>("cross_replica_sync");
  if (job.is_asynchronous && mode != "parameter_server")
    throw UserError("--nocross_replica_sync needs --variable_update=parameter_server.");
  return job;
}

}  // namespace cnnbench
