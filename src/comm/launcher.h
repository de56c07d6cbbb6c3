#pragma once

#include <optional>
#include <string>
#include <vector>

namespace cnnbench {

// What started this process as one of several ranks, as its environment tells.
struct Launcher {
  std::string name;
  int rank;
  int size;
  int local_size;  // The ranks on this host.
};

std::optional<Launcher> find_launcher();

// Where Open MPI is installed beside this program, as in its archive, tells that where it now lies, and returns its
// mpirun.
std::optional<std::string> use_mpi_beside_us();

// The host of each rank of srun's step. Empty if its environment does not tell.
std::vector<std::string> slurm_hosts();
// Slurm's short form, as in "login,gpu[01-03,07]".
std::vector<std::string> expand_host_list(std::string_view list);

}  // namespace cnnbench
