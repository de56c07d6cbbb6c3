#include "comm/mpi/module.h"

#include <array>
#include <cstdlib>
#include <numeric>

#include <mpi.h>

#include "base/error.h"
#include "base/host.h"
#include "base/stopwatch.h"

// MPI's errors are fatal by default, so no status needs a look.
namespace cnnbench {
namespace {

[[noreturn]] void refuse(const Launcher& launcher) {
  throw UserError(
      "{} started {} ranks, but the MPI that cnnbench was built with cannot join them, and they would each train "
      "alone. Start them with 'cnnbench launch -np {}' or 'srun --mpi=pmix', or build cnnbench against that "
      "launcher's MPI.",
      launcher.name, launcher.size, launcher.size);
}

void start_mpi(const Launcher& launcher, Patience patience) {
#ifdef OPEN_MPI
  if (std::getenv("PMIX_RANK") == nullptr) refuse(launcher);  // It would abort, or run alone.
  if (launcher.local_size == launcher.size) {  // Its search for a network would take time, and may print errors.
    setenv("OMPI_MCA_pml", "ob1", 0);
    setenv("OMPI_MCA_btl", OMPI_MAJOR_VERSION >= 5 ? "self,sm" : "self,vader", 0);
  }
#endif
  const Watchdog watchdog(patience, {fmt::format("one of the {} ranks", launcher.size)}, exit_with_error);
  int threading = 0, size = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &threading);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (size != launcher.size) refuse(launcher);
  if (threading < MPI_THREAD_MULTIPLE) throw UserError("this MPI lacks MPI_THREAD_MULTIPLE, which heartbeats need.");
}

// MPI_Wait would spin, on a core that the backward pass needs. A poll that takes a while has moved data. A small
// message is worth some spinning, as a nap would be most of its time.
void await(MPI_Request& request, bool is_small = true) {
  constexpr double kBusyPollSeconds = 10e-6;
  const double spin_seconds = is_small ? 500e-6 : 30e-6;
  Stopwatch since_progress;
  for (int is_done = 0; is_done == 0;) {
    if (since_progress.seconds() > spin_seconds) std::this_thread::sleep_for(std::chrono::microseconds(200));
    const Stopwatch poll;
    MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    if (poll.seconds() > kBusyPollSeconds) since_progress = {};
  }
}

class MpiTeam : public Team {
 public:
  explicit MpiTeam(MPI_Comm members) : members_(members) {
    MPI_Comm_rank(members_, &rank_);
    MPI_Comm_size(members_, &size_);
  }
  MpiTeam(const MpiTeam&) = delete;
  MpiTeam& operator=(const MpiTeam&) = delete;
  ~MpiTeam() override {
    if (members_ != MPI_COMM_WORLD) MPI_Comm_free(&members_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  std::vector<std::string> gather(std::string mine) override {
    const int size = mine.size();
    std::vector<int> sizes(size_), starts(size_);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallgather(&size, 1, MPI_INT, sizes.data(), 1, MPI_INT, members_, &request);
    await(request);
    std::exclusive_scan(sizes.begin(), sizes.end(), starts.begin(), 0);
    std::string all(starts.back() + sizes.back(), '\0');
    if (!all.empty()) {
      MPI_Iallgatherv(mine.data(), size, MPI_BYTE, all.data(), sizes.data(), starts.data(), MPI_BYTE, members_,
                      &request);
      await(request);
    }
    std::vector<std::string> texts(size_);
    for (int rank = 0; rank < size_; ++rank) texts[rank] = all.substr(starts[rank], sizes[rank]);
    return texts;
  }

  void sum(std::span<float> values) override {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(MPI_IN_PLACE, values.data(), values.size(), MPI_FLOAT, MPI_SUM, members_, &request);
    await(request, values.size_bytes() <= 1 << 20);
  }

 private:
  MPI_Comm members_;
  int rank_ = 0;
  int size_ = 0;
};

class MpiRanks : public Interconnect {
 public:
  explicit MpiRanks(Patience patience) : patience_(patience) {
    const std::vector<std::string> hosts = all_.gather(host_name());
    watchdog_ = std::make_unique<Watchdog>(
        patience, std::vector{fmt::format("rank {} ({})", before(), hosts[before()])}, abort_all);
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

  // Around a ring: each rank watches the one before it.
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
    } while (sleep_unless_stopped(stop, patience_.beat_seconds()));
    // MPI must not end with a message on its way.
    send(kLeaving);
    while (!listen()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

  Patience patience_;
  MpiTeam all_{MPI_COMM_WORLD};
  int rank_ = all_.rank();
  int size_ = all_.size();
  MPI_Comm beats_ = MPI_COMM_NULL;  // Of their own, as MPI sends messages of its own to make a pair.
  std::unique_ptr<Watchdog> watchdog_;
  std::jthread heart_;
};

}  // namespace

extern "C" [[gnu::visibility("default")]] Interconnect* cnnbench_join_mpi(const char* version, const Launcher& launcher,
                                                                          Patience patience) {
  if (std::string_view(version) != CNNBENCH_VERSION) return nullptr;
  start_mpi(launcher, patience);
  return new MpiRanks(patience);
}

}  // namespace cnnbench
