#include "cli/configure_job.h"

#include <algorithm>
#include <cstdlib>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/ranges.h>

namespace cnnbench {
namespace {

// algorithm[#shards], then any number of :limit:algorithm[#shards].
void check_all_reduce_spec(const std::string& spec) {
  constexpr std::string_view kAlgorithms[] = {"nccl",       "xring",      "pscpu",       "psgpu",     "nccl/xring",
                                              "nccl/rechd", "nccl/pscpu", "pscpu/pscpu", "collective"};
  const std::vector<std::string_view> fields = absl::StrSplit(spec, ':');
  const auto is_count = [](std::string_view text) {
    return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit);
  };
  bool valid = fields.size() % 2 == 1;
  for (size_t i = 0; i < fields.size() && valid; ++i) {
    const std::string_view field = fields[i];
    if (i % 2 == 1) {
      valid = is_count(field.substr(0, field.size() - (field.find_last_of("kKMGT") == field.size() - 1 ? 1 : 0)));
    } else {
      const size_t hash = field.find('#');
      valid = std::ranges::count(kAlgorithms, field.substr(0, hash)) == 1 &&
              (hash == std::string_view::npos || is_count(field.substr(hash + 1)));
    }
  }
  if (!valid) {
    throw UserError(
        "--all_reduce_spec={} is malformed. It looks like nccl or pscpu:32k:xring#2, and the algorithms are {}.", spec,
        fmt::join(kAlgorithms, ", "));
  }
}

// All that decides the weights, or how often the processes call on each other. Paths and threads are each one's own.
Terms terms_of(const Flags& flags) {
  constexpr std::string_view kGroups[] = {"What to run", "Optimizer", "Learning rate"};
  std::vector<std::string_view> names = absl::StrSplit(
      "num_gpus variable_update gradient_reduction compact_gradient_transfer cross_replica_sync max_bytes precision "
      "use_fp16 fp16_loss_scale fp16_enable_auto_loss_scale fp16_inc_loss_scale_every_n data_name validation_split "
      "num_classes label_offset image_size input_preprocessor resize_method distortions ml_perf distort_color_in_yiq "
      "datasets_repeat_cached_sample eval eval_batch_size "
      "num_eval_batches num_eval_epochs eval_interval_secs eval_during_training_every_n_steps "
      "eval_during_training_every_n_epochs eval_during_training_at_specified_steps "
      "eval_during_training_at_specified_epochs stop_at_top_1_accuracy",
      ' ');
  for (const FlagGroup& group : flag_groups()) {
    if (std::ranges::count(kGroups, group.title) == 0) continue;
    for (const Flag& flag : group.flags) names.push_back(flag.name);
  }
  const auto text_of = []<class T>(const T& value) -> std::string {
    if constexpr (std::is_same_v<T, std::monostate>) {
      return kDefaultTerm;
    } else {
      return fmt::format("{}", value);
    }
  };
  Terms terms{{"the version", CNNBENCH_VERSION}, {"--data_dir", flags.is_changed("data_dir") ? "given" : kDefaultTerm}};
  // Only the first replica reads it, but it changes the default rate.
  terms["--init_weights"] = flags.is_changed("init_weights") ? "given" : kDefaultTerm;
  for (const std::string_view name : names) {
    terms[fmt::format("--{}", name)] =
        flags.is_changed(name) ? std::visit(text_of, flags.values.at(std::string(name))) : kDefaultTerm;
  }
  return terms;
}

std::vector<std::string> addresses_in(const Flags& flags, std::string_view name) {
  std::vector<std::string> addresses = absl::StrSplit(flags.get<std::string>(name), ',', absl::SkipWhitespace());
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
  return Cluster::Tls{flags.get<std::string>(kNames[0]), flags.get<std::string>(kNames[1]),
                      flags.get<std::string>(kNames[2])};
}

Cluster cluster_of(const Flags& flags, const std::string& mode) {
  const auto role = flags.get<std::string>("job_name");
  const bool has_servers = mode == "parameter_server" || mode == "distributed_replicated";
  const char* token = std::getenv("CNNBENCH_TOKEN");
  Cluster cluster{.role = role == "ps"           ? Cluster::Role::kServer
                          : role == "controller" ? Cluster::Role::kController
                                                 : Cluster::Role::kWorker,
                  .index = static_cast<int>(flags.get<int64_t>("task_index")),
                  .workers = addresses_in(flags, "worker_hosts"),
                  .listen_address = flags.find<std::string>("listen_address").value_or(""),
                  .token = token == nullptr ? "" : token,
                  .tls = tls_of(flags)};
  if (has_servers) cluster.parameter_servers = addresses_in(flags, "ps_hosts");
  if (mode == "distributed_all_reduce" && flags.is_changed("controller_host"))
    cluster.controller = flags.get<std::string>("controller_host");

  if (!has_servers && !mode.ends_with("all_reduce")) {
    throw UserError("--variable_update={} has no --job_name. With host lists, use {}.", mode,
                    mode == "replicated" ? "distributed_replicated" : "parameter_server or collective_all_reduce");
  }
  if (role == "controller" && !cluster.controller)
    throw UserError("a controller needs --variable_update=distributed_all_reduce and --controller_host.");
  if (cluster.workers.empty()) throw UserError("--job_name needs --worker_hosts.");
  if (has_servers && cluster.parameter_servers.empty()) throw UserError("--variable_update={} needs --ps_hosts.", mode);
  const size_t count = role == "ps" ? cluster.servers().size() : role == "worker" ? cluster.workers.size() : 1;
  if (std::cmp_greater_equal(cluster.index, count) && (has_servers || role != "ps"))
    throw UserError("--task_index={} is too high: the job has {} of role {}, counted from 0.", cluster.index, count,
                    role);
  for (const std::string& address : cluster.servers()) {
    if (std::ranges::count(cluster.servers(), address) > 1) throw UserError("{} is twice in a host list.", address);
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
  print_notice(fmt::format("--num_gpus={} is the number of ranks on this host, so each takes one device.",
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
  const auto mode = flags.get<std::string>("variable_update");
  if (flags.is_changed("all_reduce_spec")) check_all_reduce_spec(flags.get<std::string>("all_reduce_spec"));
  JobOptions job{.replicas_in_process = static_cast<int>(flags.get<int64_t>("num_gpus")),
                 .terms = terms_of(flags),
                 .patience = {flags.get<double>("peer_timeout_secs")}};
  if (!flags.is_changed("job_name")) {
    if (mode == "distributed_replicated")
      throw UserError("--variable_update={} needs --job_name and host lists.", mode);
    if (flags.is_changed("worker_hosts")) print_notice("without --job_name the host lists have no effect.");
    configure_ranks(mode, job);
    return job;
  }

  const Cluster& cluster = job.cluster.emplace(cluster_of(flags, mode));
  job.terms["the number of workers"] = std::to_string(cluster.workers.size());
  job.terms["the number of servers"] = std::to_string(cluster.servers().size());
  job.is_asynchronous = !flags.get<bool>("cross_replica_sync");
  if (job.is_asynchronous && mode != "parameter_server")
    throw UserError("--nocross_replica_sync needs --variable_update=parameter_server.");
  return job;
}

}  // namespace cnnbench
