#pragma once

// Exchanges heartbeats between a peer and the servers of a gRPC job.

#include <future>

#include "comm/cluster/wire.h"

namespace cnnbench {

// Sends a peer's heartbeats to the first few servers, from its admission until it leaves.
class Attendance {
 public:
  using Listener = std::function<void(std::string_view line)>;

  // Returns once all those servers have admitted the peer.
  Attendance(const Cluster& cluster, int peer, int servers, SharedSettings settings, FailureState& failure,
             Listener listener = {});

  struct Admission {
    uint64_t ticket;
    std::string peer;  // The address at which the server was reached, in gRPC's notation.
  };
  const Admission& admission(int server) const { return admissions_[server]; }
  // If this is not called, the destructor leaves the job.
  void wait_until_job_is_over();

 private:
  void attend(int server, std::promise<Admission> admission, const std::stop_token& stop);
  // Sends heartbeats until the server says that the job is over (returns true), or the stream ends (returns false).
  bool beat(int server, grpc::ClientReaderWriter<wire::Beat, wire::Answer>& stream,
            const std::function<void(uint64_t)>& on_admission, const std::stop_token& stop);

  const Cluster* cluster_;
  int peer_;
  SharedSettings settings_;
  FailureState* failure_;
  Listener listener_;
  Watchdog watchdog_;
  std::vector<Admission> admissions_;
  std::vector<std::unique_ptr<wire::Server::Stub>> stubs_;
  std::vector<std::jthread> threads_;
};

}  // namespace cnnbench
