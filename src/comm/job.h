#pragma once

#include <absl/functional/function_ref.h>

#include "comm/cluster/cluster.h"
#include "comm/launcher.h"
#include "comm/placement.h"

namespace cnnbench {

// A job is one process or several, each with a thread for each of its replicas.
struct JobOptions {
  int replicas_in_process = 1;
  std::optional<Launcher> launcher;  // At most one of these two.
  std::optional<Cluster> cluster;
  bool has_one_device = false;  // Each process takes one of its host's in turn, as a launcher's ranks always do.
  bool is_asynchronous = false;
  Terms terms;
  Patience patience{};

  int processes() const { return launcher ? launcher->size : cluster ? cluster->workers.size() : 1; }
  int replicas() const { return processes() * replicas_in_process; }
  bool has_parameter_servers() const { return cluster && !cluster->parameter_servers.empty(); }
};

// One copy of the model, on one device.
struct Replica {
  Team& all;
  Team& in_step;  // Those that take their steps together: all, but for an asynchronous job's other processes.
  Team* totals;   // In such a job: this process's replicas, over the servers' running totals.
  Interconnect* interconnect;  // Null if the job is one process.
  int index_in_process;
  Place place;
};

// Whether this build has MPI, and the launcher has set it up for that.
bool can_join_mpi();

// Joins the other processes, runs `work` for each replica of this one, and leaves. A replica that has no log of its own
// is kept quiet. Interrupted must be thrown by all replicas or none, and comes out of this call. Any other exception
// ends the whole job at once, unless there is only one replica.
void run_job(const JobOptions& options, absl::FunctionRef<void(const Replica&)> work);

}  // namespace cnnbench
