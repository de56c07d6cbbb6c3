#pragma once

// Describes and joins a job whose processes find each other by lists of host:port, and communicate by gRPC.

#include <filesystem>
#include <memory>

#include "comm/shared_settings.h"
#include "comm/watchdog.h"

namespace cnnbench {

struct Cluster {
  enum class Role { kWorker, kServer, kController };
  struct Tls {
    std::filesystem::path certificate, key, authority;
  };

  Role role = Role::kWorker;
  int index = 0;
  std::vector<std::string> workers;
  std::vector<std::string> parameter_servers;  // If there are none, each worker is a server too.
  std::optional<std::string> controller;
  std::string listen_address;  // If empty, this process's address in its host list is used.
  std::string token;
  std::optional<Tls> tls;

  const std::vector<std::string>& servers() const { return parameter_servers.empty() ? workers : parameter_servers; }
  // Returns a name such as "worker 1 (host:50001)". The controller is the peer after the last worker.
  std::string name_of_peer(int peer) const;
  std::string name_of_server(int server) const;
};

// Each role has one entry point. The worker's returns once every server has admitted it. The others return when the job
// is over.
std::unique_ptr<Interconnect> join_cluster(const Cluster& cluster, const SharedSettings& settings, Timeouts timeouts);
// With `may_idle`, the timeout starts only when the first worker comes. Returns false if the job was interrupted.
bool serve_cluster(const Cluster& cluster, const SharedSettings& settings, Timeouts timeouts, bool may_idle);
void follow_cluster(const Cluster& cluster, const SharedSettings& settings, Timeouts timeouts,
                    const std::function<void(std::string_view)>& print_line);

}  // namespace cnnbench
