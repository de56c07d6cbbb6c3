#include "comm/cluster/attendance.h"

#include <csignal>

#include <fmt/format.h>
#include <unistd.h>

#include "base/lists.h"
#include "base/signals.h"
#include "base/sleep.h"

namespace cnnbench {
namespace {

constexpr double kRetrySeconds = 0.1;

}  // namespace

Attendance::Attendance(const Cluster& cluster, int peer, int servers, SharedSettings settings, FailureState& failure,
                       Listener listener)
    : cluster_(&cluster),
      peer_(peer),
      settings_(std::move(settings)),
      failure_(&failure),
      listener_(std::move(listener)),
      watchdog_(failure.timeouts,
                vector_of(std::views::iota(0, servers), std::bind_front(&Cluster::name_of_server, &cluster)),
                [&failure](const auto& fault) { failure.fail(fault); }) {
  for (int server = 0; server < servers; ++server) stubs_.push_back(connect(cluster, server));
  std::vector<std::future<Admission>> admissions;
  for (int server = 0; server < servers; ++server) {
    std::promise<Admission> admission;
    admissions.push_back(admission.get_future());
    threads_.emplace_back([this, server, admission = std::move(admission)](const std::stop_token& stop) mutable {
      attend(server, std::move(admission), stop);
    });
  }
  for (std::future<Admission>& admission : admissions) admissions_.push_back(admission.get());
}

void Attendance::wait_until_job_is_over() {
  for (std::jthread& thread : threads_) thread.join();
}

void Attendance::attend(int server, std::promise<Admission> admission, const std::stop_token& stop) {
  bool is_admitted = false;
  const std::string name = cluster_->name_of_server(server);
  while (true) {
    grpc::ClientContext context;
    add_token(*cluster_, context);
    const auto on_admission = [&](uint64_t ticket) {
      if (!std::exchange(is_admitted, true)) admission.set_value({ticket, context.peer()});
    };
    const auto stream = stubs_[server]->Attend(&context);
    const bool is_over = beat(server, *stream, on_admission, stop);
    const grpc::Status status = stream->Finish();
    if (is_over) return watchdog_.dismiss(server);
    if (is_admitted) failure_->fail(fmt::format("{} has died, or its connection broke.", name));
    if (status.error_code() != grpc::StatusCode::UNAVAILABLE)
      failure_->fail(
          fmt::format("{} turned {} away: {}.", name, cluster_->name_of_peer(peer_), status.error_message()));
    watchdog_.note_failed_call(server, status.error_message());
    sleep_unless_stopped(stop, kRetrySeconds);
    // Reconnects, because the old channel would back off ever longer before it retried or resolved the name again.
    stubs_[server] = connect(*cluster_, server);
  }
}

bool Attendance::beat(int server, grpc::ClientReaderWriter<wire::Beat, wire::Answer>& stream,
                      const std::function<void(uint64_t)>& on_admission, const std::stop_token& stop) {
  wire::Beat beat;
  beat.set_peer(peer_);
  beat.mutable_settings()->insert(settings_.begin(), settings_.end());
  for (wire::Answer answer; stream.Write(beat) && stream.Read(&answer);) {
    watchdog_.heard(server);
    for (const std::string& line : answer.log()) listener_(line);
    if (!answer.failure().empty()) failure_->fail(answer.failure());
    if (answer.is_interrupted() && pending_signal() == 0) kill(getpid(), SIGTERM);
    if (answer.ticket() != 0) on_admission(answer.ticket());
    if (answer.is_over()) return true;

    beat.Clear();
    beat.set_leaving(
        !sleep_unless_stopped(stop, answer.ticket() == 0 ? kRetrySeconds : failure_->timeouts.beat_seconds()));
    beat.set_is_interrupted((cluster_->role == Cluster::Role::kController || beat.leaving()) && pending_signal() != 0);
    beat.set_failure(failure_->news());
  }
  return false;
}

void follow_cluster(const Cluster& cluster, const SharedSettings& settings, Timeouts timeouts,
                    const std::function<void(std::string_view)>& print_line) {
  FailureState failure(timeouts);
  Attendance attendance(cluster, cluster.workers.size(), 1, settings, failure, print_line);
  defer_signals();
  attendance.wait_until_job_is_over();
  throw_if_interrupted();
}

}  // namespace cnnbench
