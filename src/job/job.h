#pragma once

// A job is one process or several, each with a thread for each of its replicas.

#include <absl/functional/function_ref.h>

#include "comm/cluster/cluster.h"
#include "comm/launcher.h"
#include "job/placement.h"

namespace cnnbench {

struct JobOptions {
  int replicas_in_process = 1;
  std::optional<Launcher> launcher;  // At most one of these two is set.
  std::optional<Cluster> cluster;
  bool has_one_device = false;  // Each process takes one of its host's devices, as a launcher's ranks always do.
  bool is_asynchronous = false;
  SharedSettings settings;
  Timeouts timeouts{};

  int processes() const { return launcher ? launcher->size : cluster ? cluster->workers.size() : 1; }
  int replicas() const { return processes() * replicas_in_process; }
  bool has_parameter_servers() const { return cluster && !cluster->parameter_servers.empty(); }
};

// One copy of the model, on one device.
struct Replica {
  Team& all;
  Team& in_step;  // The replicas that step together: all, except those in an asynchronous job's other processes.
  Team* totals;   // In an asynchronous job, this process's replicas add to the servers' running totals through it.
  Interconnect* interconnect;  // Null if the job is one process.
  int index_in_process;
  ReplicaPlacement place;
};

// Whether this build has MPI, and the launcher has set it up for that.
bool can_join_mpi();

// Joins the other processes, runs `work` for each replica of this one, and leaves. A replica that has no log of its own
// is kept quiet. Interrupted must be thrown by all replicas or none, and comes out of this call. Any other exception
// ends the whole job at once, unless there is only one replica.
void run_job(const JobOptions& options, absl::FunctionRef<void(const Replica&)> work);

}  // namespace cnnbench
