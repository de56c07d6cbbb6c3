#pragma once

// Detects the launcher, such as mpirun or srun, that started this process.

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace cnnbench {

// Describes the launcher that started this process as one of several ranks. The facts come from environment variables.
struct Launcher {
  std::string name;
  int rank;
  int size;
  int local_size;  // The ranks on this host.
};

std::optional<Launcher> find_launcher();

// If Open MPI is installed beside this program, as in the release archive, this tells Open MPI its current location and
// returns the path of its mpirun.
std::optional<std::string> use_mpi_beside_us();

// Returns the host of each rank of srun's step, or an empty list if the environment does not name them.
std::vector<std::string> slurm_hosts();
// Expands Slurm's short form, such as "login,gpu[01-03,07]".
std::vector<std::string> expand_host_list(std::string_view list);
// Writes hosts in that form, sorted and each once.
std::string compress_host_list(std::span<const std::string> hosts);

}  // namespace cnnbench
