#include "comm/cluster/wire.h"

#include <algorithm>
#include <cstdlib>

#include <absl/log/globals.h>

#include "base/error.h"
#include "base/file.h"
#include "comm/cluster/listening.h"

namespace cnnbench {
namespace {

constexpr const char* kTokenKey = "cnnbench-token-bin";
constexpr int kKeepAliveMilliseconds = 60'000;

// We report gRPC's errors in our own messages. GRPC_VERBOSITY turns its log on again.
void silence_grpc() {
  if (std::getenv("GRPC_VERBOSITY") == nullptr) absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
}

std::shared_ptr<grpc::ServerCredentials> server_credentials(const Cluster& cluster) {
  if (!cluster.tls) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = read_file(cluster.tls->authority);
  options.pem_key_cert_pairs = {{read_file(cluster.tls->key), read_file(cluster.tls->certificate)}};
  return grpc::SslServerCredentials(options);
}

std::shared_ptr<grpc::ChannelCredentials> client_credentials(const Cluster& cluster) {
  if (!cluster.tls) return grpc::InsecureChannelCredentials();
  return grpc::SslCredentials(
      {read_file(cluster.tls->authority), read_file(cluster.tls->key), read_file(cluster.tls->certificate)});
}

}  // namespace

std::string Cluster::name_of_peer(int peer) const {
  return peer < std::ssize(workers) ? fmt::format("worker {} ({})", peer, workers[peer])
                                    : fmt::format("controller 0 ({})", controller.value_or(""));
}

std::string Cluster::name_of_server(int server) const {
  return parameter_servers.empty() ? name_of_peer(server) : fmt::format("ps {} ({})", server, servers()[server]);
}

std::unique_ptr<grpc::Server> listen(const Cluster& cluster, Timeouts timeouts, grpc::Service& service) {
  silence_grpc();
  const auto credentials = server_credentials(cluster);
  const std::vector<Endpoint> endpoints = find_own_endpoints(cluster, timeouts);
  const std::string& address = cluster.servers()[cluster.index];
  grpc::ServerBuilder builder;
  for (const Endpoint& endpoint : endpoints) builder.AddListeningPort(endpoint.address, credentials);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0)
      .AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0)  // Allows any number of pings.
      .SetMaxReceiveMessageSize(kMostMessageBytes)
      .RegisterService(&service);
  std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (!server) {
    throw UserError("cannot listen on {}. Check that --task_index picks this host's address, that the port is free{}.",
                    address, cluster.tls ? ", and that --tls_key belongs to --tls_certificate" : "");
  }
  if (cluster.token.empty() && !cluster.tls && !std::ranges::all_of(endpoints, &Endpoint::is_loopback)) {
    print_notice(fmt::format(
        "warning: anyone who can reach {} may join or end this job. Set the same CNNBENCH_TOKEN in all its processes.",
        address));
  }
  return server;
}

std::unique_ptr<wire::Server::Stub> connect(const Cluster& cluster, int server, const std::string& known_peer) {
  silence_grpc();
  const std::string& address = cluster.servers()[server];
  grpc::ChannelArguments arguments;
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, address);  // The server's certificate must have this name.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);  // A site's proxy is for the internet.
  // A firewall may drop a connection that is idle while a peer tunes or saves, and heartbeats would not show that.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepAliveMilliseconds);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 10 * kKeepAliveMilliseconds);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetMaxReceiveMessageSize(-1);
  const std::string target = known_peer.empty() ? "dns:///" + address : known_peer;
  return wire::Server::NewStub(grpc::CreateCustomChannel(target, client_credentials(cluster), arguments));
}

void add_token(const Cluster& cluster, grpc::ClientContext& context) { context.AddMetadata(kTokenKey, cluster.token); }

bool has_token(const Cluster& cluster, const grpc::ServerContext& context) {
  const auto entry = context.client_metadata().find(kTokenKey);
  const grpc::string_ref given = entry == context.client_metadata().end() ? "" : entry->second;
  if (given.size() != cluster.token.size()) return false;
  int differs = 0;  // Compares all bytes, so that the timing reveals nothing.
  for (size_t i = 0; i < given.size(); ++i) differs |= given.data()[i] ^ cluster.token[i];
  return differs == 0;
}

void FailureState::fail(const std::string& news) {
  {
    const std::scoped_lock lock(mutex_);
    if (news_.empty()) print_error(news_ = news);
  }
  std::this_thread::sleep_for(std::chrono::duration<double>(4 * timeouts.beat_seconds()));
  std::_Exit(1);
}

std::string FailureState::news() const {
  const std::scoped_lock lock(mutex_);
  return news_;
}

}  // namespace cnnbench
