#pragma once

#include <future>

#include "comm/cluster/wire.h"

namespace cnnbench {

// A peer's heartbeats with the first few servers, from its admission to its leaving.
class Attendance {
 public:
  using Listener = std::function<void(std::string_view line)>;

  // Returns once all of them have admitted the peer.
  Attendance(const Cluster& cluster, int peer, int servers, Terms terms, Fate& fate, Listener listener = {});

  struct Admission {
    uint64_t ticket;
    std::string peer;  // Where the server was reached, as gRPC writes it.
  };
  const Admission& admission(int server) const { return admissions_[server]; }
  // Without it, the destructor leaves.
  void wait_until_job_is_over();

 private:
  void attend(int server, std::promise<Admission> admission, const std::stop_token& stop);
  // Until the server says that it is over, or the stream ends. Returns whether the first came about.
  bool beat(int server, grpc::ClientReaderWriter<wire::Beat, wire::Answer>& stream,
            const std::function<void(uint64_t)>& on_admission, const std::stop_token& stop);

  const Cluster* cluster_;
  int peer_;
  Terms terms_;
  Fate* fate_;
  Listener listener_;
  Watchdog watchdog_;
  std::vector<Admission> admissions_;
  std::vector<std::unique_ptr<wire::Server::Stub>> stubs_;
  std::vector<std::jthread> threads_;
};

}  // namespace cnnbench
