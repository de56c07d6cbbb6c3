#include <list>

#include <fmt/format.h>

#include "base/file.h"
#include "base/tensor_type.h"
#include "comm/cluster/attendance.h"
#include "comm/cluster/server.h"

namespace cnnbench {
namespace {

class Worker : public Interconnect {
 public:
  Worker(Cluster cluster, const Terms& terms, Patience patience) : cluster_(std::move(cluster)), fate_(patience) {
    if (cluster_.parameter_servers.empty()) server_ = std::make_unique<Server>(cluster_, terms, fate_, false);
    // Apart from the heartbeats', which would else queue behind the gradients on a slow link.
    for (const std::string& address : cluster_.servers()) stubs_.push_back(connect(cluster_, address));
    attendance_ = std::make_unique<Attendance>(cluster_, cluster_.index, stubs_.size(), terms, fate_);
  }

  int rank() const override { return cluster_.index; }
  int size() const override { return cluster_.workers.size(); }
  std::string name() const override { return cluster_.tls ? "gRPC with TLS" : "gRPC"; }

  std::vector<std::string> gather(std::string mine) override {
    grpc::ClientContext context;
    add_token(cluster_, context);
    wire::Result result;
    require_success(0, stubs_[0]->Gather(&context, piece_for(0, next_number_++, mine), &result));
    if (result.data_size() != size()) require_success(0, {grpc::StatusCode::DATA_LOSS, "its answer is malformed"});
    return {result.data().begin(), result.data().end()};
  }

  void sum(std::span<float> values) override { exchange(values, &wire::Server::Stub::AsyncSum, next_number_); }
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
    fate_.fail(fmt::format("{}: {}", cluster_.name_of_peer(rank()), cause));
  }

 private:
  using Method = decltype(&wire::Server::Stub::AsyncSum);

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
      int64_t number = 0;
      worker_->exchange(values, &wire::Server::Stub::AsyncAddToTotal, number);
    }

   private:
    Worker* worker_;
  };

  wire::Piece piece_for(int server, int64_t number, std::string_view data) const {
    wire::Piece piece;
    piece.set_ticket(attendance_->ticket(server));
    piece.set_number(number);
    piece.set_data(data);
    return piece;
  }

  void require_success(int server, const grpc::Status& status) {
    if (status.ok()) return;
    fate_.fail(fmt::format("{} has died, or a call to it failed: {}.", cluster_.name_of_server(server),
                           status.error_message()));
  }

  // Even pieces go to the servers in turn. Several are under way at once, so that a link is busy in both directions.
  void exchange(std::span<float> values, Method method, int64_t& number) {
    constexpr int64_t kPieceFloats = 1 << 17;
    constexpr size_t kCallsForEachServer = 8;
    const int64_t count = values.size(), servers = stubs_.size();
    const int64_t pieces = std::min(round_up(divide_up(count, kPieceFloats), servers), count);
    std::list<Call> calls;
    for (int64_t piece = 0; piece < pieces; ++piece) {
      if (calls.size() == kCallsForEachServer * servers) finish_one(calls);
      Call& call = calls.emplace_back();
      call.server = piece % servers;
      call.values = values.first(count * (piece + 1) / pieces).subspan(count * piece / pieces);
      add_token(cluster_, call.context);
      const std::string_view bytes = bytes_of(call.values);
      std::invoke(method, *stubs_[call.server], &call.context, piece_for(call.server, number++, bytes), &queue_)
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
  Fate fate_;
  std::unique_ptr<Server> server_;
  std::vector<std::unique_ptr<wire::Server::Stub>> stubs_;
  std::unique_ptr<Attendance> attendance_;
  grpc::CompletionQueue queue_;
  int64_t next_number_ = 0;
  Totals totals_{*this};
};

}  // namespace

std::unique_ptr<Interconnect> join_cluster(const Cluster& cluster, const Terms& terms, Patience patience) {
  return std::make_unique<Worker>(cluster, terms, patience);
}

}  // namespace cnnbench
