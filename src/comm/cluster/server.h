#pragma once

#include <condition_variable>

#include "comm/cluster/wire.h"

namespace cnnbench {

// Adds up its shard of whatever the workers send, for one job. It knows no model and no optimiser.
class Server : public wire::Server::Service {
 public:
  // It turns away a peer that differs from `terms` or from worker 0.
  Server(const Cluster& cluster, Terms terms, Fate& fate, bool may_idle);
  ~Server() override;

  // Returns false if the job was interrupted.
  bool wait_until_all_have_left();
  void relay(std::string_view line);

 private:
  using Stream = grpc::ServerReaderWriter<wire::Answer, wire::Beat>;
  struct Round {
    std::map<int, const std::string*> pieces;  // By worker, whose call holds them.
    std::optional<wire::Result> result;
  };

  grpc::Status Attend(grpc::ServerContext* context, Stream* stream) override;
  grpc::Status Sum(grpc::ServerContext* context, const wire::Piece* piece, wire::Result* result) override;
  grpc::Status Gather(grpc::ServerContext* context, const wire::Piece* piece, wire::Result* result) override;
  grpc::Status AddToTotal(grpc::ServerContext* context, const wire::Piece* piece, wire::Result* result) override;

  void start_watching();
  // Leaves the ticket at 0 until worker 0 has set the terms.
  grpc::Status admit(int peer, const Terms& terms, uint64_t& ticket);
  wire::Answer answer(int peer, const wire::Beat& beat, uint64_t ticket);
  std::optional<int> sender_of(const grpc::ServerContext& context, const wire::Piece& piece);
  grpc::Status join_round(const grpc::ServerContext& context, const wire::Piece& piece, bool adds,
                          wire::Result& result);

  const Cluster* cluster_;
  Terms terms_;
  Fate* fate_;
  int workers_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Terms> first_workers_terms_;
  std::vector<uint64_t> tickets_;  // By peer.
  std::set<int> left_;
  bool is_interrupted_ = false;
  std::vector<std::string> log_;
  // By whether they add, how many workers take part, and number.
  std::map<std::tuple<bool, int, int64_t>, std::shared_ptr<Round>> rounds_;
  std::map<int64_t, std::string> totals_;

  std::unique_ptr<Watchdog> watchdog_;
  std::unique_ptr<grpc::Server> listener_;
};

}  // namespace cnnbench
