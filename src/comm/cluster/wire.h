#pragma once

// Holds the code that gRPC clients and servers share.

#include <grpcpp/grpcpp.h>

#include "cluster.grpc.pb.h"
#include "comm/cluster/cluster.h"

namespace cnnbench {

inline constexpr int kMostMessageBytes = 64 << 20;

// Listens on the addresses from find_own_endpoints. Throws a UserError if it cannot.
std::unique_ptr<grpc::Server> listen(const Cluster& cluster, Timeouts timeouts, grpc::Service& service);
// Each stub has its own connection. `known_peer` is the address at which an earlier call reached that server. With it,
// the server's name need not resolve again.
std::unique_ptr<wire::Server::Stub> connect(const Cluster& cluster, int server, const std::string& known_peer = "");

void add_token(const Cluster& cluster, grpc::ClientContext& context);
bool has_token(const Cluster& cluster, const grpc::ServerContext& context);

// Every failure of a process goes through this class. The process lives on for a few heartbeats, which tell its peers.
class FailureState {
 public:
  explicit FailureState(Timeouts timing) : timeouts(timing) {}

  // Only the first call counts.
  [[noreturn]] void fail(const std::string& news);
  // Empty while all is well.
  std::string news() const;

  const Timeouts timeouts;

 private:
  mutable std::mutex mutex_;
  std::string news_;
};

}  // namespace cnnbench
