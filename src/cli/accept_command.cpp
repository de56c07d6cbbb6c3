#include "cli/accept_command.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_split.h>
#include <unistd.h>

#include "accept/acceptance.h"
#include "accept/judge/page.h"
#include "base/file.h"
#include "base/host.h"
#include "base/isolation.h"
#include "base/text.h"
#include "check/self_check.h"
#include "cli/commands.h"
#include "cli/configure.h"
#include "cli/configure_job.h"
#include "cli/devices.h"
#include "cli/quantities.h"

// This process only starts others, which do all that uses the thread pool or a GPU.
namespace cnnbench {
namespace {

namespace fs = std::filesystem;

Flags with_defaults(Flags flags) {
  const Settings defaults{
      {"model", "resnet50_v1.5"},
      {"duration", "60s"},
      {"peer_timeout_secs", 60.0},
      {"optimizer", "momentum"},
      {"init_learning_rate", 1e-6},
      {"num_warmup_batches", int64_t{2}},
      {"gradient_reduction", "mean"},
      {"variable_update", find_launcher() && !flags.is_changed("job_name") ? "horovod" : "collective_all_reduce"}};
  for (const auto& [name, value] : defaults) flags.set_unless_given(name, value);
  return flags;
}

// Of the run that each device makes.
Flags run_flags(Flags flags) {
  for (const char* name : {"out", "baseline", "fail_below"}) flags.values[name] = {};
  return flags;
}

Standards standards_of(const Flags& flags) {
  Standards standards{.fail_below = flags.find<double>("fail_below")};
  if (flags.is_changed("baseline")) standards.baseline = AcceptanceFolder(flags.text("baseline")).read();
  return standards;
}

// A fault in the flags is the user's, and must not be laid at a device's door.
void require_sound_flags(const Flags& flags) {
  flags.allow_only("accept",
                   {"out",        "baseline",         "fail_below",   "duration",          "model",
                    "batch_size", "image_size",       "precision",

                    "device",     "nvidia_libraries", "num_gpus",     "num_intra_threads", "peer_timeout_secs",
                    "job_name",   "task_index",       "worker_hosts", "listen_address",    "tls_certificate",
                    "tls_key",    "tls_authority"});
  if (!flags.is_changed("out")) throw UserError("usage: cnnbench accept --out=FOLDER, which all hosts must see.");
  if (flags.is_changed("worker_hosts") != (flags.text("job_name") == "worker"))
    throw UserError("with host lists, accept takes --job_name=worker, --worker_hosts and --task_index.");
  Flags on_cpu = run_flags(with_defaults(flags));
  on_cpu.values["device"] = "cpu";
  on_cpu.values["precision"] = {};
  configure(on_cpu, {});
  if (flags.is_changed("baseline") && !AcceptanceFolder(flags.text("baseline")).is_begun())
    standards_of(flags);  // Throws.
}

[[noreturn]] void refuse_used_folder(const AcceptanceFolder& folder) {
  if (!folder.is_begun()) throw UserError("{} holds another report. Name a new folder.", folder.path().string());
  throw UserError("{0} holds an earlier acceptance. Name a new folder; --baseline={0} then compares the two.",
                  folder.path().string());
}

void require_new_folder(const Flags& flags) {
  const AcceptanceFolder folder(flags.text("out"));
  if (folder.is_begun() || fs::exists(folder.path() / "report.html")) refuse_used_folder(folder);
  AtomicFile::require_writable(folder.path() / "report.html");
}

AcceptOptions options_of(const Flags& given, std::string_view command, Arguments arguments) {
  const Flags flags = with_defaults(given);
  AcceptOptions options{.folder = AcceptanceFolder(flags.text("out")),
                        .command = fmt::format("cnnbench {} {}", command, shell_line(arguments)),
                        .job = configure_job(flags),
                        .seconds = seconds_in(flags, "duration").value_or(0)};
  if (flags.is_changed("baseline")) options.baseline.emplace(flags.text("baseline"));
  options.configure = [flags = run_flags(flags)](const JobOptions& job, int64_t batch_on_cpu) {
    Flags own = flags;
    if (job.launcher || job.cluster) own.values["variable_update"] = job.launcher ? "horovod" : "collective_all_reduce";
    // A host whose GPUs lack only software must not pass on its CPUs.
    if (!own.is_changed("device") && find_gpus(own.text("nvidia_libraries")).is_mendable) own.values["device"] = "gpu";
    if (choose_platform(own).is_host) own.set_unless_given("batch_size", batch_on_cpu);
    return configure(own, job);
  };
  return options;
}

std::vector<std::string> hosts_of(const JobOptions& job) {
  std::vector<std::string> hosts;
  if (job.cluster) {
    for (const std::string& address : job.cluster->workers) hosts.push_back(address.substr(0, address.rfind(':')));
  } else if (const char* launched = std::getenv(kLaunchedHosts)) {
    hosts = absl::StrSplit(launched, ',');
  } else if (job.launcher && job.launcher->name == "srun") {
    hosts = slurm_hosts();
  }
  hosts.resize(job.processes());
  return hosts;
}

void run_local_ranks(AcceptOptions options, const Flags& flags) {
  const JobResult devices =
      run_isolated(kSecondsForACheck, [&] { return std::to_string(choose_platform(flags).count()); });
  if (!devices.succeeded) throw UserError("{}", devices.text);
  const int count = flags.given.contains("num_gpus") ? flags.get<int64_t>("num_gpus") : std::stoi(devices.text);
  options.hosts.assign(count, host_name());
  run_side_by_side(count, [&](int rank) {
    set_quiet(rank > 0);
    take_part(options, rank);
  });
}

}  // namespace

void judge_acceptance(const fs::path& folder, const Flags& flags, const fs::path& page) {
  const AcceptanceReport report = report_acceptance(AcceptanceFolder(folder).read(), standards_of(flags));
  print_out("\n" + to_text(report.summary));
  if (!page.empty()) {
    write_page(page, report.page);
    print_out(fmt::format("\nWrote {}\n", page.string()));
  }
  if (!report.passes) throw FaultFound();
}

void accept_around(const Flags& flags, absl::FunctionRef<void()> run_ranks) {
  require_sound_flags(flags);
  require_new_folder(flags);
  run_ranks();
  const fs::path folder = flags.text("out");
  if (!AcceptanceFolder(folder).is_begun())
    throw UserError("no rank has written to {}. Either none started, or their hosts do not share it.", folder.string());
  judge_acceptance(folder, flags, folder / "report.html");
}

void soak_devices(Flags flags, Arguments arguments) {
  const bool keeps = flags.is_changed("out");
  flags.set_unless_given("out", (fs::temp_directory_path() / fmt::format("cnnbench-soak-{}", getpid())).string());
  const fs::path folder = flags.text("out");
  require_new_folder(flags);
  const absl::Cleanup tidy = [&] {
    if (!keeps) fs::remove_all(folder);
  };
  AcceptOptions options = options_of(flags, "check", arguments);
  options.only_soaks = true;
  run_local_ranks(options, flags);
  judge_acceptance(folder, flags, keeps ? folder / "report.html" : "");
}

void accept_command(Arguments arguments) {
  const Flags flags = parse_flags(arguments);
  require_sound_flags(flags);
  AcceptOptions options = options_of(flags, "accept", arguments);
  const JobOptions& job = options.job;
  const bool is_launched = std::getenv(kLaunchedHosts) != nullptr;
  if (!job.launcher && !job.cluster && !is_launched)
    return accept_around(flags, [&] { run_local_ranks(options, flags); });

  if (job.replicas_in_process > 1) throw UserError("each rank of accept has one device, so leave --num_gpus out.");
  const int rank = job.cluster ? job.cluster->index : job.launcher ? job.launcher->rank : 0;
  const fs::path page = options.folder.path() / "report.html";
  if (fs::exists(options.folder.device_file(rank)) || fs::exists(page)) refuse_used_folder(options.folder);
  options.hosts = hosts_of(job);
  set_quiet(rank > 0);
  if (take_part(options, rank) && !is_launched) judge_acceptance(options.folder.path(), flags, page);
}

}  // namespace cnnbench
