#include "comm/mpi/module.h"

#include <array>
#include <cstdlib>

#include "base/error.h"
#include "base/host.h"
#include "base/sleep.h"
#include "comm/mpi/mpi_team.h"

// MPI's errors are fatal by default, so return codes are not checked.
namespace cnnbench {
namespace {

[[noreturn]] void refuse(const Launcher& launcher) {
  throw UserError(
      "{} started {} ranks, but the MPI that cnnbench was built with cannot join them, and they would each train "
      "alone. Start them with 'cnnbench launch -np {}' or 'srun --mpi=pmix', or build cnnbench against that "
      "launcher's MPI.",
      launcher.name, launcher.size, launcher.size);
}

void start_mpi(const Launcher& launcher, Timeouts timeouts) {
#ifdef OPEN_MPI
  if (std::getenv("PMIX_RANK") == nullptr) refuse(launcher);  // Without PMIx, MPI would abort or run as a single rank.
  if (launcher.local_size == launcher.size) {  // MPI's search for a network would take time, and may print errors.
    setenv("OMPI_MCA_pml", "ob1", 0);
    setenv("OMPI_MCA_btl", OMPI_MAJOR_VERSION >= 5 ? "self,sm" : "self,vader", 0);
  }
#endif
  const Watchdog watchdog(timeouts, {fmt::format("one of the {} ranks", launcher.size)}, exit_with_error);
  int threading = 0, size = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &threading);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (size != launcher.size) refuse(launcher);
  if (threading < MPI_THREAD_MULTIPLE) throw UserError("this MPI lacks MPI_THREAD_MULTIPLE, which heartbeats need.");
}

class MpiRanks : public Interconnect {
 public:
  explicit MpiRanks(Timeouts timeouts) : timeouts_(timeouts) {
    const std::vector<std::string> hosts = all_.gather(host_name());
    watchdog_ = std::make_unique<Watchdog>(
        timeouts, std::vector{fmt::format("rank {} ({})", before(), hosts[before()])}, abort_all);
    MPI_Comm_dup(MPI_COMM_WORLD, &beats_);
    heart_ = std::jthread([this](const std::stop_token& stop) { beat(stop); });
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  std::string name() const override { return "MPI"; }

  std::vector<std::string> gather(std::string mine) override { return all_.gather(std::move(mine)); }
  void sum(std::span<float> values) override { all_.sum(values); }

  std::unique_ptr<Team> pair_with(int partner) override {
    const std::array ranks{std::min(rank_, partner), std::max(rank_, partner)};
    MPI_Group all = MPI_GROUP_NULL, two = MPI_GROUP_NULL;
    MPI_Comm members = MPI_COMM_NULL;
    MPI_Comm_group(MPI_COMM_WORLD, &all);
    MPI_Group_incl(all, ranks.size(), ranks.data(), &two);
    MPI_Comm_create_group(MPI_COMM_WORLD, two, 0, &members);
    for (MPI_Group* group : {&all, &two}) MPI_Group_free(group);
    return std::make_unique<MpiTeam>(members);
  }

  void leave() override {
    meet();
    heart_ = {};
    watchdog_.reset();
    MPI_Finalize();
  }

  [[noreturn]] void fail(const std::string& cause) override {
    abort_all(fmt::format("rank {} ({}): {}", rank_, host_name(), cause));
  }

 private:
  enum Tag { kAlive, kLeaving };

  [[noreturn]] static void abort_all(const std::string& message) {
    print_error(message);
    MPI_Abort(MPI_COMM_WORLD, 1);
    std::_Exit(1);
  }

  int before() const { return (rank_ + size_ - 1) % size_; }

  // The ranks form a ring, and each watches the one before it.
  void beat(const std::stop_token& stop) {
    bool has_left = false;
    const auto listen = [&] {
      for (int has_come = 1; has_come != 0;) {
        MPI_Status status;
        MPI_Iprobe(before(), MPI_ANY_TAG, beats_, &has_come, &status);
        if (has_come == 0) continue;
        MPI_Recv(nullptr, 0, MPI_BYTE, before(), status.MPI_TAG, beats_, MPI_STATUS_IGNORE);
        watchdog_->heard(0);
        has_left = status.MPI_TAG == kLeaving;
      }
      return has_left;
    };
    const auto send = [&](Tag tag) {
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Isend(nullptr, 0, MPI_BYTE, (rank_ + 1) % size_, tag, beats_, &request);
      MPI_Request_free(&request);
    };
    do {
      send(kAlive);
      listen();
    } while (sleep_unless_stopped(stop, timeouts_.beat_seconds()));
    // MPI must not be finalized while a message is in flight.
    send(kLeaving);
    while (!listen()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

  Timeouts timeouts_;
  MpiTeam all_{MPI_COMM_WORLD};
  int rank_ = all_.rank();
  int size_ = all_.size();
  // Heartbeats have their own communicator, because MPI sends messages itself to make a pair.
  MPI_Comm beats_ = MPI_COMM_NULL;
  std::unique_ptr<Watchdog> watchdog_;
  std::jthread heart_;
};

}  // namespace

extern "C" [[gnu::visibility("default")]] Interconnect* cnnbench_join_mpi(const char* version, const Launcher& launcher,
                                                                          Timeouts timeouts) {
  if (std::string_view(version) != CNNBENCH_VERSION) return nullptr;
  start_mpi(launcher, timeouts);
  return new MpiRanks(timeouts);
}

}  // namespace cnnbench
