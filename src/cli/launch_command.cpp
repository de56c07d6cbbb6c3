#include <csignal>
#include <cstring>

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/cores.h"
#include "base/host.h"
#include "base/signals.h"
#include "cli/accept_command.h"
#include "cli/commands.h"
#include "cli/devices.h"
#include "comm/launcher.h"

namespace cnnbench {
namespace {

struct LaunchLine {
  std::optional<int> ranks;
  std::vector<std::string> hosts;  // Each with or without ":slots".
  std::vector<std::string> rest;
};

int rank_count(std::string_view text) {
  int count = 0;
  if (!absl::SimpleAtoi(text, &count) || count < 1) throw UserError("launch: '{}' is not a number of ranks.", text);
  return count;
}

// With horovodrun's spellings.
LaunchLine parse_launch_line(Arguments arguments) {
  LaunchLine line;
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    auto [name, value] = std::pair<std::string, std::string>(absl::StrSplit(*word, absl::MaxSplits('=', 1)));
    if (name != "-np" && name != "--np" && name != "-n" && name != "--num-proc" && name != "-H") {
      line.rest.push_back(*word);
      continue;
    }
    if (name == *word && word + 1 == arguments.end()) throw UserError("launch: {} needs a value.", name);
    if (name == *word) value = *++word;
    if (name == "-H") {
      line.hosts = absl::StrSplit(value, ',', absl::SkipWhitespace());
    } else {
      line.ranks = rank_count(value);
    }
  }
  return line;
}

// Those that bear on a run. mpirun hands only the ones that it is told of to other hosts.
std::vector<std::string> exported_variables() {
  std::vector<std::string> names;
  for (const auto& [name, value] : tuning_variables()) names.push_back(name);
  for (const char* name : {"CNNBENCH_CACHE_DIR", "LD_LIBRARY_PATH"}) {
    if (std::getenv(name) != nullptr) names.emplace_back(name);
  }
  return names;
}

// A name for each rank. They are empty without -H.
std::vector<std::string> hosts_of_ranks(const LaunchLine& line, absl::FunctionRef<int()> count_devices) {
  std::vector<std::string> slots;
  for (const std::string& host : line.hosts) {
    const size_t colon = host.find(':');
    slots.insert(slots.end(), colon == std::string::npos ? count_devices() : rank_count(host.substr(colon + 1)),
                 host.substr(0, colon));
  }
  if (!slots.empty() && line.ranks > std::ssize(slots))
    throw UserError("launch: -np asks for more ranks than the {} slots of -H.", slots.size());
  if (line.ranks || slots.empty()) slots.resize(line.ranks ? *line.ranks : count_devices());
  return slots;
}

// The ranks bind themselves, as only they know how many share a host and a mask.
std::vector<std::string> mpirun_line(const LaunchLine& line, const std::vector<std::string>& hosts, bool accepts) {
  std::vector<std::string> words{use_mpi_beside_us().value_or(CNNBENCH_MPIRUN), "--allow-run-as-root",
                                 "--oversubscribe", "--bind-to", "none"};
  const std::string list = absl::StrJoin(hosts, ",");
  if (!line.hosts.empty()) words.insert(words.end(), {"-H", list});
  words.insert(words.end(), {"-np", std::to_string(hosts.size())});
  for (const std::string& name : exported_variables()) words.insert(words.end(), {"-x", name});
  if (accepts) {  // The others go on when one dies.
    words.insert(words.end(), {"--runtime-options", "recoverable", "-x", fmt::format("{}={}", kLaunchedHosts, list)});
  }
  words.push_back(own_executable());
  words.insert(words.end(), line.rest.begin(), line.rest.end());
  return words;
}

// In a process group of its own, so that Ctrl-C reaches only us: it would kill its ranks before they have saved.
[[noreturn]] void become_mpirun(std::vector<std::string> words, const sigset_t& blocked) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  sigprocmask(SIG_UNBLOCK, &blocked, nullptr);
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  execv(argv[0], argv.data());
  exit_with_error(
      fmt::format("launch needs Open MPI's mpirun, and cannot run {}: {}.", words[0], std::strerror(errno)));
}

// Returns its status from waitpid. The signals in `awaited` are blocked.
int run_mpirun(const std::vector<std::string>& words, const sigset_t& awaited) {
  const pid_t mpirun = fork();
  if (mpirun < 0) throw UserError("launch cannot start a process: {}.", std::strerror(errno));
  if (mpirun == 0) become_mpirun(words, awaited);
  int interruption = 0, status = 0;
  while (waitpid(mpirun, &status, WNOHANG) == 0) {
    const int signal = sigwaitinfo(&awaited, nullptr);
    // A second one is for a job that does not stop by itself.
    if (signal == SIGINT || signal == SIGTERM)
      kill(mpirun, std::exchange(interruption, signal) == 0 ? SIGUSR1 : SIGTERM);
  }
  if (status != 0 && interruption != 0) throw Interrupted(interruption);
  return status;
}

}  // namespace

void launch_command(Arguments arguments) {
  const LaunchLine line = parse_launch_line(arguments);
  // Before any thread starts, or it would take the signals.
  sigset_t awaited;
  sigemptyset(&awaited);
  for (const int signal : {SIGINT, SIGTERM, SIGCHLD}) sigaddset(&awaited, signal);
  sigprocmask(SIG_BLOCK, &awaited, nullptr);

  const bool accepts = !line.rest.empty() && line.rest[0] == "accept";
  const bool has_command = accepts || (!line.rest.empty() && line.rest[0] == "allreduce");
  const Flags flags = parse_flags(std::span(line.rest).subspan(has_command ? 1 : 0));
  if (flags.is_changed("job_name")) throw UserError("launch starts ranks, which have no --job_name.");
  for (const char* binding : {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY"}) unsetenv(binding);
  bind_to_cores(allowed_cores());
  // This host may be a login node, whose devices matter only where a count is missing.
  const std::vector<std::string> hosts = hosts_of_ranks(line, [&] { return count_local_devices(flags); });
  const std::vector<std::string> words = mpirun_line(line, hosts, accepts);
  if (accepts) return accept_around(flags, [&] { run_mpirun(words, awaited); });

  const int status = run_mpirun(words, awaited);
  if (WIFEXITED(status) && WEXITSTATUS(status) == 3) throw FaultFound();
  if (status != 0) throw UserError("the job failed. The lines above name the rank and the cause.");
}

}  // namespace cnnbench
