#pragma once

// The gRPC server adds up its shard of whatever the workers of one job send. It knows nothing of the model or the
// optimiser.

#include <condition_variable>

#include "comm/cluster/wire.h"

namespace cnnbench {

class Server : public wire::Server::Service {
 public:
  // The server refuses a peer whose settings differ from `settings` or from those of worker 0.
  Server(const Cluster& cluster, SharedSettings settings, FailureState& failure, bool may_idle);
  ~Server() override;

  // Returns false if the job was interrupted.
  bool wait_until_all_have_left();
  void relay(std::string_view line);

 private:
  using Stream = grpc::ServerReaderWriter<wire::Answer, wire::Beat>;
  struct Round {
    std::map<int, const std::string*> pieces;  // Indexed by worker. Each worker's call owns its piece.
    std::optional<wire::Result> result;
  };

  grpc::Status Attend(grpc::ServerContext* context, Stream* stream) override;
  grpc::Status Sum(grpc::ServerContext* context, const wire::Piece* piece, wire::Result* result) override;
  grpc::Status Gather(grpc::ServerContext* context, const wire::Piece* piece, wire::Result* result) override;
  grpc::Status AddToTotal(grpc::ServerContext* context, const wire::Piece* piece, wire::Result* result) override;

  void start_watching();
  // Leaves the ticket at 0 until worker 0 has sent its settings.
  grpc::Status admit(int peer, const SharedSettings& settings, uint64_t& ticket);
  wire::Answer answer(int peer, const wire::Beat& beat, uint64_t ticket);
  std::optional<int> sender_of(const grpc::ServerContext& context, const wire::Piece& piece);
  grpc::Status join_round(const grpc::ServerContext& context, const wire::Piece& piece, bool adds,
                          wire::Result& result);

  const Cluster* cluster_;
  SharedSettings settings_;
  FailureState* failure_;
  int workers_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<SharedSettings> first_workers_settings_;
  std::vector<uint64_t> tickets_;  // By peer.
  std::set<int> left_;
  bool is_interrupted_ = false;
  std::vector<std::string> log_;
  // The key is whether the round is a sum, how many workers take part, and the piece number.
  std::map<std::tuple<bool, int, int64_t>, std::shared_ptr<Round>> rounds_;
  std::map<int64_t, std::string> totals_;

  std::unique_ptr<Watchdog> watchdog_;
  std::unique_ptr<grpc::Server> listener_;
};

}  // namespace cnnbench
