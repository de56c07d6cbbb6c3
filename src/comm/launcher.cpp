#include "comm/launcher.h"

#include <cstdlib>

namespace cnnbench {
namespace {

struct LauncherVariables {
  const char* name;
  const char* rank;
  const char* size;
  const char* local_size;
};

// Slurm's come last, as the others may run within its jobs.
constexpr LauncherVariables kLaunchers[] = {
    {"Open MPI's mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"horovodrun", "HOROVOD_RANK", "HOROVOD_SIZE", "HOROVOD_LOCAL_SIZE"},
    {"the mpiexec of MPICH or Intel MPI, or srun --mpi=pmi2", "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"},
    {"srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE"},
    {"srun", "SLURM_PROCID", "SLURM_NTASKS", "SLURM_TASKS_PER_NODE"},
};

// Slurm writes counts by node as "8(x2),4", so what follows the number is dropped.
int number_in_variable(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr ? 0 : std::strtol(text, nullptr, 10);
}

}  // namespace

std::optional<Launcher> find_launcher() {
  // A batch script and an interactive shell have their job's count of tasks too, but run once.
  const auto has = [](const char* name) { return std::getenv(name) != nullptr; };
  const bool runs_once = (has("SLURM_JOB_ID") && !has("SLURM_STEP_ID")) || has("SLURM_PTY_PORT");
  for (const auto& [name, rank, size, local_size] : kLaunchers) {
    if (number_in_variable(size) <= 0 || (runs_once && std::string_view(name) == "srun")) continue;
    if (number_in_variable(size) == 1) break;
    return Launcher{name, number_in_variable(rank), number_in_variable(size), number_in_variable(local_size)};
  }
  return std::nullopt;
}

}  // namespace cnnbench
