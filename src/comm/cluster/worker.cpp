#include <list>

#include <fmt/format.h>

#include "base/file.h"
#include "base/lists.h"
#include "base/tensor_type.h"
#include "comm/cluster/attendance.h"
#include "comm/cluster/server.h"

namespace cnnbench {
namespace {

class Worker : public Interconnect {
 public:
  Worker(Cluster cluster, const SharedSettings& settings, Timeouts timeouts)
      : cluster_(std::move(cluster)), failure_(timeouts) {
    if (cluster_.parameter_servers.empty()) server_ = std::make_unique<Server>(cluster_, settings, failure_, false);
    route_.servers = vector_of(std::views::iota(0, static_cast<int>(cluster_.servers().size())));
    attendance_ = std::make_unique<Attendance>(cluster_, cluster_.index, route_.servers.size(), settings, failure_);
    // These connections are separate from the heartbeats, which would otherwise queue behind the gradients on a slow
    // link.
    for (const int server : route_.servers)
      stubs_.push_back(connect(cluster_, server, attendance_->admission(server).peer));
  }

  int rank() const override { return cluster_.index; }
  int size() const override { return cluster_.workers.size(); }
  std::string name() const override { return cluster_.tls ? "gRPC with TLS" : "gRPC"; }

  std::vector<std::string> gather(std::string mine) override { return gather_on(route_, mine, size()); }
  void sum(std::span<float> values) override { exchange(route_, values, &wire::Server::Stub::AsyncSum); }
  std::unique_ptr<Team> pair_with(int partner) override { return std::make_unique<Pair>(*this, partner); }
  Team* running_totals() override { return &totals_; }

  void relay(std::string_view line) override {
    if (server_) server_->relay(line);
  }

  void leave() override {
    meet();
    attendance_.reset();
    if (server_) server_->wait_until_all_have_left();
  }

  [[noreturn]] void fail(const std::string& cause) override {
    failure_.fail(fmt::format("{}: {}", cluster_.name_of_peer(rank()), cause));
  }

 private:
  using Method = decltype(&wire::Server::Stub::AsyncSum);

  // The servers that a team's calls go to, and the number of its next piece.
  struct Route {
    std::vector<int> servers;
    bool is_for_pair = false;
    int64_t next_number = 0;
  };

  struct Call {
    int server;
    std::span<float> values;
    grpc::ClientContext context;
    wire::Result result;
    grpc::Status status;
  };

  class Totals : public Team {
   public:
    explicit Totals(Worker& worker) : worker_(&worker) {}
    int rank() const override { return 0; }
    int size() const override { return 1; }
    std::vector<std::string> gather(std::string mine) override { return {mine}; }
    void sum(std::span<float> values) override {
      Route from_start{worker_->route_.servers};
      worker_->exchange(from_start, values, &wire::Server::Stub::AsyncAddToTotal);
    }

   private:
    Worker* worker_;
  };

  // Pairs are used only if each worker is also a server, so that the data stays on the link between the two.
  class Pair : public Team {
   public:
    Pair(Worker& worker, int partner)
        : worker_(&worker), route_{{std::min(worker.rank(), partner), std::max(worker.rank(), partner)}, true} {}
    int rank() const override { return worker_->rank() == route_.servers[0] ? 0 : 1; }
    int size() const override { return 2; }
    std::vector<std::string> gather(std::string mine) override { return worker_->gather_on(route_, mine, size()); }
    void sum(std::span<float> values) override { worker_->exchange(route_, values, &wire::Server::Stub::AsyncSum); }

   private:
    Worker* worker_;
    Route route_;
  };

  wire::Piece next_piece(Route& route, int server, std::string_view data) const {
    wire::Piece piece;
    piece.set_ticket(attendance_->admission(server).ticket);
    piece.set_number(route.next_number++);
    piece.set_is_for_pair(route.is_for_pair);
    piece.set_data(data);
    return piece;
  }

  void require_success(int server, const grpc::Status& status) {
    if (status.ok()) return;
    failure_.fail(fmt::format("{} has died, or a call to it failed: {}.", cluster_.name_of_server(server),
                              status.error_message()));
  }

  std::vector<std::string> gather_on(Route& route, std::string_view mine, int members) {
    const int server = route.servers[0];
    grpc::ClientContext context;
    add_token(cluster_, context);
    wire::Result result;
    require_success(server, stubs_[server]->Gather(&context, next_piece(route, server, mine), &result));
    if (result.data_size() != members)
      require_success(server, {grpc::StatusCode::DATA_LOSS, "its answer is malformed"});
    return {result.data().begin(), result.data().end()};
  }

  // Sends equal pieces to the servers in turn. Several are in flight at once, so that a link is busy in both
  // directions.
  void exchange(Route& route, std::span<float> values, Method method) {
    constexpr int64_t kPieceFloats = 1 << 17;
    constexpr size_t kCallsForEachServer = 8;
    const int64_t count = values.size(), servers = route.servers.size();
    const int64_t pieces = std::min(round_up(divide_up(count, kPieceFloats), servers), count);
    std::list<Call> calls;
    for (int64_t piece = 0; piece < pieces; ++piece) {
      if (calls.size() == kCallsForEachServer * servers) finish_one(calls);
      Call& call = calls.emplace_back();
      call.server = route.servers[piece % servers];
      call.values = values.first(count * (piece + 1) / pieces).subspan(count * piece / pieces);
      add_token(cluster_, call.context);
      const std::string_view bytes = bytes_of(call.values);
      std::invoke(method, *stubs_[call.server], &call.context, next_piece(route, call.server, bytes), &queue_)
          ->Finish(&call.result, &call.status, &call);
    }
    while (!calls.empty()) finish_one(calls);
  }

  void finish_one(std::list<Call>& calls) {
    void* tag = nullptr;
    bool is_ok = false;
    queue_.Next(&tag, &is_ok);
    const Call& call = *static_cast<Call*>(tag);
    require_success(call.server, call.status);
    if (call.result.data_size() != 1 || call.result.data(0).size() != call.values.size_bytes())
      require_success(call.server, {grpc::StatusCode::DATA_LOSS, "its answer is malformed"});
    std::memcpy(call.values.data(), call.result.data(0).data(), call.values.size_bytes());
    calls.remove_if([tag](const Call& other) { return &other == tag; });
  }

  Cluster cluster_;
  FailureState failure_;
  std::unique_ptr<Server> server_;
  std::vector<std::unique_ptr<wire::Server::Stub>> stubs_;
  std::unique_ptr<Attendance> attendance_;
  grpc::CompletionQueue queue_;
  Route route_;
  Totals totals_{*this};
};

}  // namespace

std::unique_ptr<Interconnect> join_cluster(const Cluster& cluster, const SharedSettings& settings, Timeouts timeouts) {
  return std::make_unique<Worker>(cluster, settings, timeouts);
}

}  // namespace cnnbench
