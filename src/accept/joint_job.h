#pragma once

// The part of an acceptance that the devices do together.

#include "accept/acceptance.h"

namespace cnnbench {

// The ranks whose devices still work.
struct Members {
  std::string token;
  std::map<int, std::string> addresses;  // By rank.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Members, token, addresses)

// Where this rank can be reached, should the joint job need gRPC.
std::string own_address(const JobOptions& job, const ReplicaPlacement& place);

// The ranks whose devices still work test their links, and then train together. They use the launcher's MPI if all
// are there, and else gRPC, which needs no others. GPUs sum through NCCL either way.
class JointJob {
 public:
  JointJob(const AcceptOptions& options, const Members& members, int rank);

  bool includes_us() const { return job_.launcher || job_.cluster; }
  // For a child process, all of whose output goes to a log in the folder.
  void run(int64_t batch_on_cpu, const ReplicaPlacement& place) const;
  // Removes that if it is empty, and returns its last error, if any.
  std::string close_log() const;

 private:
  std::filesystem::path log_file() const;

  const AcceptOptions* options_;
  int rank_;
  JobOptions job_;
};

}  // namespace cnnbench
