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
#include "cli/verdict_files.h"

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

// Returns the flags of the run that each device makes.
Flags run_flags(Flags flags) {
  for (const char* name : {"out", "baseline", "fail_below", "min_images_per_sec", "result_file", "junit_file"})
    flags.values[name] = {};
  return flags;
}

Standards standards_of(const Flags& flags) {
  Standards standards{.fail_below = flags.find<double>("fail_below"),
                      .least_rate = flags.find_positive<double>("min_images_per_sec")};
  if (flags.is_changed("baseline")) standards.baseline = AcceptanceFolder(flags.text("baseline")).read();
  return standards;
}

// A mistake in the flags must not be reported as a device's fault.
void require_sound_flags(const Flags& flags) {
  flags.allow_only_those_of("accept");
  if (!flags.is_changed("out")) throw UserError("usage: cnnbench accept --out=FOLDER. All hosts must see that folder.");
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
  throw UserError("{0} holds an earlier acceptance. Name a new folder. To compare the two, add --baseline={0}.",
                  folder.path().string());
}

void require_new_folder(const Flags& flags) {
  const AcceptanceFolder folder(flags.text("out"));
  if (folder.is_begun() || fs::exists(folder.path() / "report.html")) refuse_used_folder(folder);
  AtomicFile::require_writable(folder.path() / "report.html");
  require_writable_verdict(flags);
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

void conclude_acceptance(const fs::path& folder, const Flags& flags) {
  const Report report = judge_acceptance(folder, flags, folder / "report.html");
  const std::string hosts = setting_text(report.facts.at("drain"));
  write_file(folder / "drain.txt", hosts.empty() ? "" : hosts + "\n");
  conclude(report, flags);
}

}  // namespace

Report judge_acceptance(const fs::path& folder, const Flags& flags, const fs::path& page, bool needs_speed) {
  Standards standards = standards_of(flags);
  standards.needs_speed = needs_speed;
  Report report = report_acceptance(AcceptanceFolder(folder).read(), standards);
  print_out("\n" + to_text(report.summary));
  if (!page.empty()) {
    write_report(page, report);
    print_out(fmt::format("\nWrote {}\n", page.string()));
  }
  return report;
}

void accept_around(const Flags& flags, absl::FunctionRef<void()> run_ranks) {
  require_sound_flags(flags);
  require_new_folder(flags);
  run_ranks();
  const fs::path folder = flags.text("out");
  if (!AcceptanceFolder(folder).is_begun())
    throw UserError("no rank has written to {}. Either none started, or their hosts do not share it.", folder.string());
  conclude_acceptance(folder, flags);
}

Report soak_devices(Flags flags, Arguments arguments) {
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
  return judge_acceptance(folder, flags, keeps ? folder / "report.html" : "", false);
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
  if (rank == 0 && !is_launched) require_writable_verdict(flags);
  set_quiet(rank > 0);
  if (take_part(options, rank) && !is_launched) conclude_acceptance(options.folder.path(), flags);
}

}  // namespace cnnbench
