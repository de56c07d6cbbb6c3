#include "comm/cluster/server.h"

#include <algorithm>
#include <random>

#include <fmt/format.h>

#include "base/signals.h"

namespace cnnbench {
namespace {

using grpc::Status;
using grpc::StatusCode;

Status no_ticket() { return {StatusCode::UNAUTHENTICATED, "the call is not from a worker of this job"}; }
Status malformed() {
  return {StatusCode::INVALID_ARGUMENT, "the piece does not match the other pieces with the same number"};
}

void add_floats(const std::string& terms, std::string& sums) {
  const std::span totals(reinterpret_cast<float*>(sums.data()), sums.size() / sizeof(float));
  std::transform(totals.begin(), totals.end(), reinterpret_cast<const float*>(terms.data()), totals.begin(),
                 std::plus());
}

}  // namespace

Server::Server(const Cluster& cluster, SharedSettings settings, FailureState& failure, bool may_idle)
    : cluster_(&cluster),
      settings_(std::move(settings)),
      failure_(&failure),
      workers_(cluster.workers.size()),
      tickets_(workers_ + (cluster.controller && cluster.index == 0 ? 1 : 0)) {
  listener_ = listen(cluster, failure.timeouts, *this);
  const std::scoped_lock lock(mutex_);
  if (!may_idle && !watchdog_) start_watching();
}

// The deadline ends calls from outside the job. The last answers to the peers are already on their way.
Server::~Server() { listener_->Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(1)); }

void Server::start_watching() {
  std::vector<std::string> names(tickets_.size());
  for (int peer = 0; peer < std::ssize(names); ++peer) names[peer] = cluster_->name_of_peer(peer);
  watchdog_ =
      std::make_unique<Watchdog>(failure_->timeouts, names, [this](const auto& fault) { failure_->fail(fault); });
}

bool Server::wait_until_all_have_left() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return left_.size() == tickets_.size(); });
  return !is_interrupted_;
}

void Server::relay(std::string_view line) {
  const std::scoped_lock lock(mutex_);
  if (std::ssize(tickets_) > workers_) log_.emplace_back(line);
}

Status Server::admit(int peer, const SharedSettings& settings, uint64_t& ticket) {
  const std::scoped_lock lock(mutex_);
  if (left_.contains(peer)) return {StatusCode::UNAVAILABLE, "the server is still ending another job"};
  if (tickets_[peer] != 0) return {StatusCode::ALREADY_EXISTS, "another process has joined with that --task_index"};
  const std::string name = cluster_->name_of_peer(peer);
  auto differs = difference(settings_, cluster_->name_of_server(cluster_->index), settings, name);
  if (!differs && first_workers_settings_) differs = difference(*first_workers_settings_, "worker 0", settings, name);
  if (differs) return {StatusCode::FAILED_PRECONDITION, *differs};

  if (!watchdog_) start_watching();
  if (cluster_->role == Cluster::Role::kServer) defer_signals();
  if (peer == 0) first_workers_settings_ = settings;
  std::random_device device;
  if (first_workers_settings_) ticket = tickets_[peer] = std::uniform_int_distribution<uint64_t>(1)(device);
  return Status::OK;
}

wire::Answer Server::answer(int peer, const wire::Beat& beat, uint64_t ticket) {
  wire::Answer answer;
  answer.set_ticket(ticket);
  answer.set_failure(failure_->news());
  const std::scoped_lock lock(mutex_);
  watchdog_->heard(peer);
  is_interrupted_ |= beat.is_interrupted() || (cluster_->role == Cluster::Role::kServer && pending_signal() != 0);
  answer.set_is_interrupted(is_interrupted_ && peer < workers_);
  if (ticket == 0) return answer;
  if (peer == workers_) {
    for (std::string& line : std::exchange(log_, {})) answer.add_log(std::move(line));
    answer.set_is_over(std::ssize(left_) == workers_);
  }
  if (beat.leaving() || answer.is_over()) {
    answer.set_is_over(true);
    watchdog_->dismiss(peer);
    left_.insert(peer);
    changed_.notify_all();
  }
  return answer;
}

Status Server::Attend(grpc::ServerContext* context, Stream* stream) {
  if (!has_token(*cluster_, *context))
    return {StatusCode::UNAUTHENTICATED, "the two processes have different values of CNNBENCH_TOKEN"};
  wire::Beat beat;
  if (!stream->Read(&beat) || beat.peer() >= tickets_.size())
    return {StatusCode::INVALID_ARGUMENT, "the server's host lists have no such --task_index"};
  const int peer = beat.peer();
  const SharedSettings settings(beat.settings().begin(), beat.settings().end());
  uint64_t ticket = 0;
  do {
    if (const Status status = ticket == 0 ? admit(peer, settings, ticket) : Status::OK; !status.ok()) return status;
    if (ticket != 0 && !beat.failure().empty()) failure_->fail(beat.failure());
    const wire::Answer reply = answer(peer, beat, ticket);
    stream->Write(reply);
    if (reply.is_over()) return Status::OK;
  } while (stream->Read(&beat));
  if (ticket != 0) failure_->fail(fmt::format("{} has died, or its connection broke.", cluster_->name_of_peer(peer)));
  return Status::CANCELLED;
}

std::optional<int> Server::sender_of(const grpc::ServerContext& context, const wire::Piece& piece) {
  const std::scoped_lock lock(mutex_);
  const int peer = std::ranges::find(tickets_, piece.ticket()) - tickets_.begin();
  return has_token(*cluster_, context) && piece.ticket() != 0 && peer < workers_ ? std::optional(peer) : std::nullopt;
}

Status Server::join_round(const grpc::ServerContext& context, const wire::Piece& piece, bool adds,
                          wire::Result& result) {
  const std::optional<int> worker = sender_of(context, piece);
  if (!worker) return no_ticket();
  if (adds && piece.data().size() % sizeof(float) != 0) return malformed();

  std::unique_lock lock(mutex_);
  const int members = piece.is_for_pair() ? 2 : workers_;
  const std::tuple key{adds, members, piece.number()};
  if (!rounds_.contains(key)) rounds_[key] = std::make_shared<Round>();
  const std::shared_ptr<Round> round = rounds_[key];
  const bool fits = !adds || round->pieces.empty() || round->pieces.begin()->second->size() == piece.data().size();
  if (!fits || !round->pieces.emplace(*worker, &piece.data()).second) return malformed();

  if (std::ssize(round->pieces) == members) {
    rounds_.erase(key);
    lock.unlock();
    // Adds in the order of the workers, not of arrival, so that the result is bit-identical in every run.
    for (const auto& [index, data] : round->pieces)
      (adds && result.data_size() > 0) ? add_floats(*data, *result.mutable_data(0)) : result.add_data(*data);
    std::optional<wire::Result> copy = result;
    lock.lock();
    round->result = std::move(copy);
    changed_.notify_all();
    return Status::OK;
  }
  changed_.wait(lock, [&] { return round->result.has_value(); });
  lock.unlock();
  result = round->result.value_or(wire::Result());
  return Status::OK;
}

Status Server::Sum(grpc::ServerContext* context, const wire::Piece* piece, wire::Result* result) {
  return join_round(*context, *piece, true, *result);
}

Status Server::Gather(grpc::ServerContext* context, const wire::Piece* piece, wire::Result* result) {
  return join_round(*context, *piece, false, *result);
}

Status Server::AddToTotal(grpc::ServerContext* context, const wire::Piece* piece, wire::Result* result) {
  if (!sender_of(*context, *piece)) return no_ticket();
  const std::string& terms = piece->data();
  if (terms.size() % sizeof(float) != 0) return malformed();
  const std::scoped_lock lock(mutex_);
  std::string& total = totals_.try_emplace(piece->number(), terms.size(), '\0').first->second;
  if (total.size() != terms.size()) return malformed();
  add_floats(terms, total);
  result->add_data(total);
  return Status::OK;
}

bool serve_cluster(const Cluster& cluster, const SharedSettings& settings, Timeouts timeouts, bool may_idle) {
  FailureState failure(timeouts);
  const bool is_finished = Server(cluster, settings, failure, may_idle).wait_until_all_have_left();
  stop_deferring_signals();
  throw_if_interrupted();
  return is_finished;
}

}  // namespace cnnbench
