#pragma once

#include <grpcpp/grpcpp.h>

#include "cluster.grpc.pb.h"
#include "comm/cluster/cluster.h"

// What both ends of a connection share.
namespace cnnbench {

inline constexpr int kMostMessageBytes = 64 << 20;

// Listens where find_own_endpoints says. Throws a UserError if it cannot.
std::unique_ptr<grpc::Server> listen(const Cluster& cluster, Patience patience, grpc::Service& service);
// Each has a connection of its own. `known_peer` is where an earlier call reached that server. With it, the server's
// name need not resolve again.
std::unique_ptr<wire::Server::Stub> connect(const Cluster& cluster, int server, const std::string& known_peer = "");

void add_token(const Cluster& cluster, grpc::ClientContext& context);
bool has_token(const Cluster& cluster, const grpc::ServerContext& context);

// A process's one way to fail. It lives on for a few heartbeats, which carry the news to its peers.
class Fate {
 public:
  explicit Fate(Patience timing) : patience(timing) {}

  // Only the first call counts.
  [[noreturn]] void fail(const std::string& news);
  // Empty while all is well.
  std::string news() const;

  const Patience patience;

 private:
  mutable std::mutex mutex_;
  std::string news_;
};

}  // namespace cnnbench
