#include "comm/launcher.h"

#include <cstdlib>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <re2/re2.h>
#include <unistd.h>

#include "base/child.h"
#include "base/host.h"

namespace cnnbench {
namespace {

struct LauncherVariables {
  const char* name;
  const char* rank;
  const char* size;
  const char* local_size;
};

// Slurm comes last, because the other launchers may run inside a Slurm job.
constexpr LauncherVariables kLaunchers[] = {
    {"Open MPI's mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"horovodrun", "HOROVOD_RANK", "HOROVOD_SIZE", "HOROVOD_LOCAL_SIZE"},
    {"the mpiexec of MPICH or Intel MPI, or srun --mpi=pmi2", "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"},
    {"srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE"},
    {"srun", "SLURM_PROCID", "SLURM_NTASKS", "SLURM_TASKS_PER_NODE"},
};

// Slurm writes counts by node as "8(x2),4", so what follows the number is dropped.
int number_in_variable(const char* name) { return std::strtol(text_in_variable(name).c_str(), nullptr, 10); }

// A batch script and an interactive shell also have their job's task count, but they run only once. Their children
// inherit their variables. So only the process that Slurm started shows whether this is a task of a real step.
bool is_in_slurm_shell() {
  if (std::getenv("SLURM_JOB_ID") != nullptr && std::getenv("SLURM_STEP_ID") == nullptr) return true;
  const int task = number_in_variable("SLURM_TASK_PID");
  const std::filesystem::path folder = fmt::format("/proc/{}", task);
  const std::string parent = line_after(fmt::format("/proc/{}/cmdline", line_after(folder / "status", "PPid")));
  if (parent.starts_with("slurmstepd") && absl::StrContains(parent, ".batch]")) return true;
  std::error_code absent;
  const bool has_terminal = std::filesystem::read_symlink(folder / "fd/0", absent).native().starts_with("/dev/pts/");
  return std::getenv("SLURM_PTY_PORT") != nullptr && has_terminal && task != getpid();
}

// libibverbs looks for its list of drivers at the path where it was built. Given their names, it also finds the drivers
// in its own folder.
void name_rdma_drivers(const std::filesystem::path& folder) {
  std::vector<std::string> drivers;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename();  // For example libmlx5-rdmav65.so.
    if (const size_t end = name.find("-rdmav"); end != std::string::npos) drivers.push_back(name.substr(3, end - 3));
  }
  if (!drivers.empty()) setenv("RDMAV_DRIVERS", absl::StrJoin(drivers, ":").c_str(), 0);
}

void expand_host(const std::string& pattern, std::vector<std::string>& hosts) {
  const size_t open = pattern.find('['), close = pattern.find(']', open);
  if (close == std::string::npos) return hosts.push_back(pattern);
  for (const std::string_view range : absl::StrSplit(pattern.substr(open + 1, close - open - 1), ',')) {
    const auto [first, last] = std::pair<std::string, std::string>(absl::StrSplit(range, '-'));
    for (int64_t number = std::stoll(first); number <= std::stoll(last.empty() ? first : last); ++number) {
      expand_host(fmt::format("{}{:0{}}{}", pattern.substr(0, open), number, first.size(), pattern.substr(close + 1)),
                  hosts);
    }
  }
}

}  // namespace

std::optional<std::string> use_mpi_beside_us() {
  const std::filesystem::path prefix = std::filesystem::path(own_executable()).parent_path().parent_path();
  if (!exists(prefix / "bin/mpirun") || !exists(prefix / "share/openmpi")) return std::nullopt;
  for (const char* name : {"OPAL_PREFIX", "PRTE_PREFIX", "PMIX_PREFIX"}) setenv(name, prefix.c_str(), 1);
  name_rdma_drivers(prefix / "lib");
  return prefix / "bin/mpirun";
}

std::vector<std::string> expand_host_list(std::string_view list) {
  // A comma between brackets does not end a pattern.
  static const RE2 kPattern(R"(,*((?:[^,\[]|\[[^\]]*\])+)(?:,|$))", RE2::Latin1);
  std::vector<std::string> hosts;
  for (std::string pattern; RE2::Consume(&list, kPattern, &pattern);) expand_host(pattern, hosts);
  return hosts;
}

std::string compress_host_list(std::span<const std::string> hosts) {
  static const RE2 kNumbered(R"((.*?)(\d{1,9}))", RE2::Latin1);
  std::map<std::pair<std::string, size_t>, std::set<int>> families;  // By prefix and count of digits.
  for (const std::string& host : hosts) {
    std::string prefix = host, digits;
    RE2::FullMatch(host, kNumbered, &prefix, &digits);
    families[{prefix, digits.size()}].insert(digits.empty() ? 0 : std::stoi(digits));
  }
  std::vector<std::string> patterns;
  for (const auto& [family, numbers] : families) {
    const auto& [prefix, width] = family;
    std::string ranges;
    for (const int number : numbers) {
      const bool follows = numbers.contains(number - 1);
      if (width > 0 && !(follows && numbers.contains(number + 1)))
        ranges += fmt::format("{}{:0{}}", follows ? "-" : ranges.empty() ? "" : ",", number, width);
    }
    patterns.push_back(numbers.size() > 1 ? fmt::format("{}[{}]", prefix, ranges) : prefix + ranges);
  }
  return absl::StrJoin(patterns, ",");
}

std::vector<std::string> slurm_hosts() {
  const std::string distribution = text_in_variable("SLURM_DISTRIBUTION");
  if (!distribution.empty() && !distribution.starts_with("block")) return {};
  const std::vector<std::string> nodes = expand_host_list(text_in_variable("SLURM_STEP_NODELIST"));
  std::vector<std::string> hosts;
  auto node = nodes.begin();
  for (const auto run : absl::StrSplit(text_in_variable("SLURM_STEP_TASKS_PER_NODE"), ',', absl::SkipEmpty())) {
    const auto [tasks, times] = std::pair<std::string, std::string>(absl::StrSplit(run, "(x"));
    for (int i = times.empty() ? 1 : std::stoi(times); i > 0 && node != nodes.end(); --i)
      hosts.insert(hosts.end(), std::stoi(tasks), *node++);
  }
  return hosts;
}

std::optional<Launcher> find_launcher() {
  for (const auto& [name, rank, size, local_size] : kLaunchers) {
    if (number_in_variable(size) <= 0) continue;
    if (number_in_variable(size) == 1 || (std::string_view(name) == "srun" && is_in_slurm_shell())) break;
    return Launcher{name, number_in_variable(rank), number_in_variable(size), number_in_variable(local_size)};
  }
  return std::nullopt;
}

}  // namespace cnnbench
