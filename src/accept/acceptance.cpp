#include "accept/acceptance.h"

#include <algorithm>
#include <random>

#include "accept/examination.h"
#include "accept/file_barrier.h"
#include "accept/joint_job.h"
#include "base/cores.h"
#include "base/file.h"
#include "base/host.h"
#include "base/isolation.h"
#include "base/lists.h"
#include "base/text.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

enum Point { kPlaced, kBatchAgreed, kTested, kTuned, kReady, kTimed, kSoaked, kMembersAgreed, kOver };

constexpr int kSecondsToSpare = 900;  // For a stage, beyond the time that it is meant to take.

class Participant {
 public:
  Participant(const AcceptOptions& options, int rank)
      : options_(options),
        barrier_(folder_.path() / ".roll", rank, options.hosts.size(), options.job.timeouts),
        record_{.rank = rank, .host = options.hosts[rank].empty() ? host_name() : options.hosts[rank]} {}

  bool run() {
    fs::permissions(barrier_.folder(), fs::perms::owner_all);  // It will hold the joint job's token.
    if (barrier_.wins("plan")) folder_.begin(options_.command, options_.hosts);
    begin("its start");
    find_placement();
    log_line(fmt::format("Examining {}", count_of(options_.hosts.size(), "device")));
    in_child([this] { examination().identify(record_); });
    if (!options_.only_soaks && begin("the self-test")) {
      log_line("Running the self-test");
      in_child([this] { examination().test_self(record_); });
    }
    pass(kTested);
    log_line("Measuring the ceilings, and tuning");
    if (begin("the ceilings and tuning")) in_child([this] { measure_and_tune(); });
    pass(kTuned);
    log_line(fmt::format("Soaking for {}", format_duration(options_.seconds)));
    if (begin("the soak")) in_child([this] { soak(); }, options_.seconds);
    begin(kJointStage);
    if (!options_.only_soaks) join_others();
    begin("");
    return barrier_.meet(kOver).front() == record_.rank;
  }

 private:
  // False once the device has failed, whose record then keeps that stage.
  bool begin(const std::string& stage) {
    if (!record_.failure.empty()) return false;
    record_.stage = stage;
    folder_.write(record_);
    return true;
  }

  void pass(Point point) { record_.failure.empty() ? void(barrier_.meet(point)) : barrier_.arrive(kTimed); }

  // What `work` makes of the record comes back through its file.
  void in_child(absl::FunctionRef<void()> work, double seconds = 0) {
    const int limit = seconds + kSecondsToSpare + 2 * options_.job.timeouts.timeout_seconds;
    const JobResult result = run_isolated(limit, [&] {
      set_quiet(true);
      work();
      folder_.write(record_);
      return "";
    });
    record_ = folder_.read_device(record_.rank);
    if (result.succeeded) return;
    record_.failure = result.text;
    folder_.write(record_);
  }

  // All get the text that one of them made. It is empty if that one died first.
  std::string agree(const std::string& name, Point point, absl::FunctionRef<std::string()> make) {
    if (barrier_.wins(name)) write_file(barrier_.folder() / name, make());
    barrier_.meet(point);
    return read_cache(barrier_.folder() / name).value_or("");
  }

  void find_placement() {
    const fs::path on_host = barrier_.folder() / ("host-" + host_name());
    write_file(on_host / std::to_string(record_.rank), nlohmann::json(allowed_cores()).dump());
    barrier_.meet(kPlaced);
    std::set<int> ranks;
    for (const fs::path& file : fs::directory_iterator(on_host)) {
      if (!file.filename().native().starts_with('.')) ranks.insert(std::stoi(file.filename()));
    }
    const auto placements = vector_of(ranks, [&](int rank) {
      return ProcessPlacement{.cores = nlohmann::json::parse(read_file(on_host / std::to_string(rank)))};
    });
    place_ = place_among(placements, std::distance(ranks.begin(), ranks.find(record_.rank)), 1, 0);
    place_.has_other_hosts = ranks.size() < options_.hosts.size();

    const auto by_cores = [this] { return std::to_string(std::clamp<size_t>(2 * place_.cores.size(), 4, 64)); };
    const std::string batch = agree("batch", kBatchAgreed, by_cores);
    batch_on_cpu_ = std::stoi(batch.empty() ? by_cores() : batch);
  }

  Examination examination() const { return {options_.configure({.has_one_device = true}, batch_on_cpu_), place_}; }

  // Like devices run the same kernels, on a later day too, so that both their rates and their bits compare.
  void measure_and_tune() {
    Examination device = examination();
    device.measure_ceilings(record_);
    const std::string file = device.kernels_file();
    if (!barrier_.wins(fs::path(file).filename())) return;
    const auto earlier = options_.baseline ? read_cache(options_.baseline->path() / file) : std::nullopt;
    write_file(folder_.path() / file, earlier ? *earlier : device.tune());
  }

  // All are at full load from before the first is timed until the last has been.
  void soak() {
    Examination device = examination();
    device.start_soak(read_cache(folder_.path() / device.kernels_file()).value_or(""), record_);
    const auto work_until_all_pass = [&](Point point) {
      barrier_.arrive(point);
      const Stopwatch waiting;
      while (!barrier_.is_complete(point) && waiting.seconds() < options_.job.timeouts.timeout_seconds) device.work();
    };
    work_until_all_pass(kReady);
    device.soak(options_.seconds, record_, [this] { folder_.write(record_); });
    work_until_all_pass(kTimed);
  }

  std::string list_members() const {
    std::random_device device;
    Members members{fmt::format("{:x}{:x}{:x}{:x}", device(), device(), device(), device())};
    for (size_t rank = 0; rank < options_.hosts.size(); ++rank) {
      if (const auto address = read_cache(address_file(rank))) members.addresses[rank] = *address;
    }
    return nlohmann::json(members).dump();
  }

  fs::path address_file(int rank) const { return barrier_.folder() / fmt::format("addresses/{}", rank); }

  void join_others() {
    if (record_.failure.empty()) write_file(address_file(record_.rank), own_address(options_.job, place_));
    barrier_.meet(kSoaked);
    const std::string list = agree("members", kMembersAgreed, [this] { return list_members(); });
    const JointJob job(options_, list.empty() ? Members() : nlohmann::json::parse(list).get<Members>(), record_.rank);
    if (!job.includes_us()) return;
    log_line("Testing the links, and training together");
    in_child([&] { job.run(batch_on_cpu_, place_); });
    if (const std::string cause = job.close_log(); !record_.failure.empty() && !cause.empty()) {
      record_.failure = cause;
      folder_.write(record_);
    }
  }

  const AcceptOptions& options_;
  const AcceptanceFolder& folder_ = options_.folder;
  FileBarrier barrier_;
  DeviceRecord record_;
  ReplicaPlacement place_;
  int64_t batch_on_cpu_ = 0;
};

}  // namespace

bool take_part(const AcceptOptions& options, int rank) { return Participant(options, rank).run(); }

}  // namespace cnnbench
