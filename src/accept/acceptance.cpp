#include "accept/acceptance.h"

#include <algorithm>
#include <random>

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "accept/examination.h"
#include "accept/joint_job.h"
#include "base/cores.h"
#include "base/file.h"
#include "base/host.h"
#include "base/isolation.h"
#include "base/text.h"
#include "comm/roll.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

enum Point { kSeated, kBatchAgreed, kTested, kTuned, kReady, kTimed, kSoaked, kMembersAgreed, kOver };

constexpr int kSecondsToSpare = 900;  // For a stage, beyond the time that it is meant to take.

class Participant {
 public:
  Participant(const AcceptOptions& options, int rank)
      : options_(options),
        folder_(options.folder),
        roll_(folder_.path() / ".roll", rank, options.hosts.size(), options.job.patience),
        record_{.rank = rank, .host = options.hosts[rank].empty() ? host_name() : options.hosts[rank]} {}

  bool run() {
    fs::permissions(roll_.folder(), fs::perms::owner_all);  // It will hold the joint job's token.
    if (roll_.wins("plan")) folder_.begin(options_.command, options_.hosts);
    begin("its start");
    take_seat();
    log_line(fmt::format("Examining {}", count_of(options_.hosts.size(), "device")));
    in_child([this] { examination().identify(record_); });
    if (!options_.only_soaks && begin("the self-test")) test_self();
    pass(kTested);
    log_line("Measuring the ceilings, and tuning");
    if (begin("the ceilings and tuning")) in_child([this] { measure_and_tune(); });
    pass(kTuned);
    log_line(fmt::format("Soaking for {}", format_duration(options_.seconds)));
    if (begin("the soak")) in_child([this] { soak(); }, options_.seconds);
    begin(kJointStage);
    if (!options_.only_soaks) join_others();
    begin("");
    return roll_.meet(kOver).front() == record_.rank;
  }

 private:
  // False once the device has failed, whose record then keeps that stage.
  bool begin(const std::string& stage) {
    if (!record_.failure.empty()) return false;
    record_.stage = stage;
    folder_.write(record_);
    return true;
  }

  void pass(Point point) { record_.failure.empty() ? void(roll_.meet(point)) : roll_.arrive(kTimed); }

  // What `work` makes of the record comes back through its file.
  void in_child(absl::FunctionRef<void()> work, double seconds = 0) {
    const int limit = seconds + kSecondsToSpare + 2 * options_.job.patience.timeout_seconds;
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
    if (roll_.wins(name)) write_file(roll_.folder() / name, make());
    roll_.meet(point);
    return read_cache(roll_.folder() / name).value_or("");
  }

  void take_seat() {
    const fs::path on_host = roll_.folder() / ("host-" + host_name());
    write_file(on_host / std::to_string(record_.rank), absl::StrJoin(allowed_cores(), " "));
    roll_.meet(kSeated);
    std::set<int> ranks;
    for (const fs::path& file : fs::directory_iterator(on_host)) {
      if (!file.filename().native().starts_with('.')) ranks.insert(std::stoi(file.filename()));
    }
    std::vector<Seat> seats;
    for (const int rank : ranks) {
      Seat& seat = seats.emplace_back();
      const std::vector<std::string> cores = absl::StrSplit(read_file(on_host / std::to_string(rank)), ' ');
      for (const std::string& core : cores) seat.cores.push_back(std::stoi(core));
    }
    place_ = place_among(seats, std::distance(ranks.begin(), ranks.find(record_.rank)), 1, 0);
    place_.has_other_hosts = ranks.size() < options_.hosts.size();

    const auto by_cores = [this] { return std::to_string(std::clamp<size_t>(2 * place_.cores.size(), 4, 64)); };
    const std::string batch = agree("batch", kBatchAgreed, by_cores);
    batch_on_cpu_ = std::stoi(batch.empty() ? by_cores() : batch);
  }

  Config lone_config() const { return options_.configure({.has_one_device = true}, batch_on_cpu_); }
  Examination examination() const { return {lone_config(), place_}; }

  void test_self() {
    log_line("Running the self-test");
    in_child([this] { examination().test_self(record_); });
  }

  // Like devices run the same kernels, on a later day too, so that both their rates and their bits compare.
  void measure_and_tune() {
    Examination device = examination();
    device.measure_ceilings(record_);
    const std::string file = device.kernels_file();
    if (!roll_.wins(fs::path(file).filename())) return;
    const auto earlier = options_.baseline ? read_cache(options_.baseline->path() / file) : std::nullopt;
    write_file(folder_.path() / file, earlier ? *earlier : device.tune());
  }

  // All are at full load from before the first is timed until the last has been.
  void soak() {
    Examination device = examination();
    device.start_soak(read_cache(folder_.path() / device.kernels_file()).value_or(""), record_);
    const auto work_until_all_pass = [&](Point point) {
      roll_.arrive(point);
      const Stopwatch waiting;
      while (!roll_.is_complete(point) && waiting.seconds() < options_.job.patience.timeout_seconds) device.work();
    };
    work_until_all_pass(kReady);
    device.soak(options_.seconds, record_, [this] { folder_.write(record_); });
    work_until_all_pass(kTimed);
  }

  // The token, and then a line for each rank whose device still works.
  std::string list_members() const {
    std::random_device device;
    std::string list = fmt::format("{:x}{:x}{:x}{:x}\n", device(), device(), device(), device());
    for (size_t rank = 0; rank < options_.hosts.size(); ++rank) {
      if (const auto address = read_cache(address_file(rank))) list += fmt::format("{} {}\n", rank, *address);
    }
    return list;
  }

  fs::path address_file(int rank) const { return roll_.folder() / fmt::format("addresses/{}", rank); }

  void join_others() {
    if (record_.failure.empty()) write_file(address_file(record_.rank), own_address(options_.job, place_));
    roll_.meet(kSoaked);
    const std::string list = agree("members", kMembersAgreed, [this] { return list_members(); });
    const JointJob job(options_, list, record_.rank);
    if (!job.includes_us()) return;
    log_line("Testing the links, and training together");
    in_child([&] { job.run(batch_on_cpu_, place_); });
    if (const std::string cause = job.close_log(); !record_.failure.empty() && !cause.empty()) {
      record_.failure = cause;
      folder_.write(record_);
    }
  }

  const AcceptOptions& options_;
  const AcceptanceFolder& folder_;
  Roll roll_;
  DeviceRecord record_;
  Place place_;
  int64_t batch_on_cpu_ = 0;
};

}  // namespace

bool take_part(const AcceptOptions& options, int rank) { return Participant(options, rank).run(); }

}  // namespace cnnbench
