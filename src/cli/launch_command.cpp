#include <algorithm>
#include <set>

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <sys/wait.h>

#include "base/child.h"
#include "base/cores.h"
#include "base/host.h"
#include "cli/accept_command.h"
#include "cli/commands.h"
#include "cli/devices.h"
#include "cli/mpirun.h"
#include "comm/launcher.h"
#include "hub/settings.h"

namespace cnnbench {
namespace {

struct LaunchLine {
  std::optional<int> ranks;
  std::vector<std::string> hosts;  // Each host may end in ":slots".
  std::set<std::string> exported;  // The names of the variables given with -x.
  std::vector<std::string> rest;
};

int rank_count(std::string_view text) {
  int count = 0;
  if (!absl::SimpleAtoi(text, &count) || count < 1) throw UserError("launch: '{}' is not a number of ranks.", text);
  return count;
}

// Accepts NAME or NAME=value, as mpirun does, and returns the name.
std::string set_variable(const std::string& text) {
  const auto [name, value] = std::pair<std::string, std::string>(absl::StrSplit(text, absl::MaxSplits('=', 1)));
  if (is_assignment(text)) setenv(name.c_str(), value.c_str(), 1);
  if (std::getenv(name.c_str()) == nullptr) throw UserError("launch: -x {} names no variable that is set.", text);
  return name;
}

// The options are spelled as in horovodrun.
LaunchLine parse_launch_line(Arguments arguments) {
  LaunchLine line;
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    auto [name, value] = std::pair<std::string, std::string>(absl::StrSplit(*word, absl::MaxSplits('=', 1)));
    if (std::ranges::count(std::array{"-np", "--np", "-n", "--num-proc", "-H", "-x"}, name) == 0) {
      line.rest.push_back(*word);
      continue;
    }
    if (name == *word && word + 1 == arguments.end()) throw UserError("launch: {} needs a value.", name);
    if (name == *word) value = *++word;
    if (name == "-H") {
      line.hosts = absl::StrSplit(value, ',', absl::SkipWhitespace());
    } else if (name == "-x") {
      line.exported.insert(set_variable(value));
    } else {
      line.ranks = rank_count(value);
    }
  }
  return line;
}

// Returns the environment variables that affect a run. mpirun passes a variable to other hosts only if it is told to.
std::set<std::string> exported_variables(std::set<std::string> names) {
  for (const auto& [name, value] : tuning_variables()) names.insert(name);
  names.insert({"CNNBENCH_CACHE_DIR", "LD_LIBRARY_PATH"});
  names.insert(kHubVariables.begin(), kHubVariables.end());
  std::erase_if(names, [](const std::string& name) { return std::getenv(name.c_str()) == nullptr; });
  return names;
}

// Returns the host name of each rank. Without -H, the names are empty.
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

// The ranks bind themselves to cores, because only they know how many ranks share a host and an affinity mask.
std::vector<std::string> mpirun_line(const LaunchLine& line, const std::vector<std::string>& hosts, bool accepts) {
  std::vector<std::string> words{use_mpi_beside_us().value_or(CNNBENCH_MPIRUN), "--allow-run-as-root",
                                 "--oversubscribe", "--bind-to", "none"};
  const std::string list = absl::StrJoin(hosts, ",");
  if (!line.hosts.empty()) words.insert(words.end(), {"-H", list});
  words.insert(words.end(), {"-np", std::to_string(hosts.size())});
  for (const std::string& name : exported_variables(line.exported)) words.insert(words.end(), {"-x", name});
  if (accepts) {  // If one rank dies, the others continue.
    words.insert(words.end(), {"--runtime-options", "recoverable", "-x", fmt::format("{}={}", kLaunchedHosts, list)});
  }
  words.push_back(own_executable());
  words.insert(words.end(), line.rest.begin(), line.rest.end());
  return words;
}

}  // namespace

void launch_command(Arguments arguments) {
  const LaunchLine line = parse_launch_line(arguments);

  const bool accepts = !line.rest.empty() && line.rest[0] == "accept";
  const bool has_command =
      accepts || (!line.rest.empty() && (line.rest[0] == "allreduce" || line.rest[0] == "finetune"));
  const Flags flags = parse_flags(std::span(line.rest).subspan(has_command ? 1 : 0));
  if (flags.is_changed("job_name")) throw UserError("launch starts ranks, which have no --job_name.");
  for (const char* binding : {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY"}) unsetenv(binding);
  bind_to_cores(allowed_cores());
  // This host may be a login node, so its devices are counted only if the command line gives no count.
  const std::vector<std::string> hosts = hosts_of_ranks(line, [&] { return choose_platform(flags).count(); });
  const std::vector<std::string> words = mpirun_line(line, hosts, accepts);
  if (accepts) return accept_around(flags, [&] { run_mpirun(words); });

  const int status = run_mpirun(words);
  if (WIFEXITED(status) && WEXITSTATUS(status) == 3) throw FaultFound();
  if (status != 0) throw UserError("the job failed. The lines above name the rank and the cause.");
}

}  // namespace cnnbench
