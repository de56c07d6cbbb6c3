#include "results/accept/judge.h"

#include <algorithm>

#include "base/text.h"
#include "results/report/figures.h"

namespace cnnbench {
namespace {

constexpr double kLeastRate = 0.85;
constexpr double kLeastBandwidth = 0.6;  // A link that has lost half its lanes is below it.
constexpr double kLeastCeiling = 0.7;    // These are short bursts, so they only warn.
constexpr double kLeastJointRate = 0.75;

template <class Value>
const Value* entry_of(const std::map<std::string, Value>& entries, const std::string& key) {
  const auto found = entries.find(key);
  return found == entries.end() ? nullptr : &found->second;
}

// Many devices show how far healthy ones scatter, and so allow a closer limit.
double least_share(const DeviceNorm& norm) {
  return norm.count < 8 ? kLeastRate : std::clamp(1 - 6 * norm.scatter, kLeastRate, 0.95);
}

class Judge {
 public:
  Judge(const Acceptance& acceptance, const Standards& standards)
      : acceptance_(acceptance),
        standards_(standards),
        norms_(acceptance),
        before_(standards.baseline.value_or(Acceptance())) {}

  std::vector<Finding> findings() && {
    for (const DeviceRecord& device : acceptance_.devices) {
      judge_course(device);
      if (device.soak) judge_soak(device, *device.soak);
      if (const std::optional<double> rate = device.rate()) {
        judge_rate(device, *rate);
        judge_setup(device);
      }
    }
    judge_hosts();
    judge_links();
    judge_coverage_of_links();
    judge_joint_run();
    std::ranges::stable_partition(findings_, &Finding::is_fault);
    return std::move(findings_);
  }

 private:
  void add(bool is_fault, const std::string& what, std::optional<int> rank) {
    const size_t place = places_.emplace(what, findings_.size()).first->second;
    if (place == findings_.size()) findings_.push_back({is_fault, what});
    if (rank) findings_[place].ranks.push_back(*rank);
  }
  void fail(const std::string& what, std::optional<int> rank = {}) { add(true, what, rank); }
  void warn(const std::string& what, std::optional<int> rank = {}) { add(false, what, rank); }

  void judge_course(const DeviceRecord& device) {
    if (!device.stage.empty()) {
      fail(device.failure.empty() ? fmt::format("stopped answering during {}: it died or was cut off", device.stage)
                                  : fmt::format("failed during {}: {}", device.stage, device.failure),
           device.rank);
    } else if (!device.failure.empty()) {
      fail(device.failure, device.rank);
    }
    if (!device.check_faults.empty()) {
      fail(fmt::format("failed {} of {} in the self-test, first {}", device.check_faults.size(),
                       count_of(device.checks, "check"), device.check_faults[0]),
           device.rank);
    }
  }

  void judge_soak(const DeviceRecord& device, const SoakRecord& soak) {
    for (const std::string& fault : soak_faults(soak)) fail(fault, device.rank);
    for (const std::string& warning : soak_warnings(soak)) warn(warning, device.rank);
    const std::string* earlier = entry_of(before_.checksums, device.recipe);
    const bool is_known = earlier != nullptr && !earlier->empty();
    const std::string& usual = is_known ? *earlier : norms_.checksums.at(device.recipe);
    if (usual.empty()) {
      fail("silent corruption: like devices got different bits from one step, and none has the majority", device.rank);
    } else if (soak.checksum != usual) {
      fail(
          fmt::format("silent corruption: one step gave other bits than on {}", is_known ? "the baseline" : "its like"),
          device.rank);
    }

    const std::span samples(soak.samples);
    if (samples.size() < SoakRecord::kMostSamples) return;
    const size_t third = samples.size() / 3;
    const double kept = merged(samples.last(third)).images_per_sec() / merged(samples.first(third)).images_per_sec();
    if (kept < 0.9) warn(fmt::format("its rate fell by {} over the soak", percent_text(1 - kept)), device.rank);
  }

  void judge_rate(const DeviceRecord& device, double rate) {
    const DeviceNorm &like = norms_.devices.at(kind_of(device)), *earlier = entry_of(before_.devices, kind_of(device));
    if (standards_.baseline && earlier == nullptr) warn("the baseline has no " + kind_of(device), device.rank);
    if (like.count == 1 && earlier == nullptr)
      warn("its speed is not judged, as it has no like here and no --baseline", device.rank);

    const auto limit_by = [&](const DeviceNorm& norm) { return standards_.fail_below.value_or(least_share(norm)); };
    if (rate < limit_by(like) * like.rate) {
      fail(fmt::format("slow: {} images/s, which is {} of the median of its like", figure_text(rate),
                       percent_text(rate / like.rate)),
           device.rank);
    } else if (earlier != nullptr && rate < limit_by(*earlier) * earlier->rate) {
      fail(fmt::format("slow: under {} of the baseline's {} images/s", percent_text(limit_by(*earlier)),
                       figure_text(earlier->rate)),
           device.rank);
    }
    const auto judge_ceiling = [&](const char* name, std::optional<double> own, std::optional<double> usual) {
      if (own && usual && *own < kLeastCeiling * *usual)
        warn(fmt::format("its {} is {} of the median of its like", name, percent_text(*own / *usual)), device.rank);
    };
    judge_ceiling("arithmetic ceiling", device.peak_flops, like.peak_flops);
    judge_ceiling("memory bandwidth", device.peak_bandwidth, like.peak_bandwidth);
  }

  void judge_setup(const DeviceRecord& device) {
    const DeviceNorm* earlier = entry_of(before_.devices, kind_of(device));
    for (const auto& [key, usual] : norms_.devices.at(kind_of(device)).setup) {
      const std::string* known = entry_of(device.setup, key);
      const std::string own = known == nullptr ? "unset" : *known;
      const std::string* old = earlier == nullptr ? nullptr : entry_of(earlier->setup, key);
      if (own != usual) {
        warn(fmt::format("set-up: {} is {}, where {}", key, own,
                         usual.empty() ? "its like differ" : "most of its like have " + usual),
             device.rank);
      } else if (old != nullptr && !old->empty() && own != *old) {
        warn(fmt::format("set-up: {} is {}, where the baseline had {}", key, own, *old), device.rank);
      }
    }
  }

  // A host whose GPUs are gone would else pass as a kind of its own.
  void judge_hosts() {
    std::map<std::string, int> tested;
    for (const DeviceRecord& device : acceptance_.devices) ++tested[device.host];
    const auto has_gpus = [](const Acceptance& each) {
      return std::ranges::any_of(each.devices, &DeviceRecord::is_gpu);
    };
    const bool wants_gpus = has_gpus(acceptance_) || (standards_.baseline && has_gpus(*standards_.baseline));
    for (const DeviceRecord& device : acceptance_.devices) {
      if (wants_gpus && !device.device.empty() && !device.is_gpu())
        fail("no GPU could be used. 'cnnbench info' on that host says why", device.rank);
      if (device.gpus_on_host > tested[device.host]) {
        warn(fmt::format("only {} of the host's {} GPUs took part. Start a rank for each", tested[device.host],
                         device.gpus_on_host),
             device.rank);
      }
    }
    if (standards_.baseline && standards_.baseline->devices.size() > acceptance_.devices.size()) {
      warn(fmt::format("the baseline has {} devices, and this has {}", standards_.baseline->devices.size(),
                       acceptance_.devices.size()));
    }
  }

  double share_of_usual(const LinkRecord& link) const {
    const std::string kind = kind_of(link, acceptance_);
    const Link* earlier = entry_of(before_.links, kind);
    return link.link.bytes_per_second /
           std::max(norms_.links.at(kind).bytes_per_second, earlier == nullptr ? 0 : earlier->bytes_per_second);
  }

  // Where all links from a device to other hosts are slow, its own end is to blame.
  void judge_links() {
    const double least = std::min(kLeastBandwidth, standards_.fail_below.value_or(1));
    std::map<int, std::vector<double>> shares;
    for (const LinkRecord& link : acceptance_.links) {
      if (kind_of(link, acceptance_) != kBetweenHosts) continue;
      for (const int rank : {link.from, link.to}) shares[rank].push_back(share_of_usual(link));
    }
    std::erase_if(shares, [&](const auto& end) { return end.second.size() < 2 || quantile(end.second, 1) >= least; });
    for (const auto& [rank, own] : shares) {
      fail(fmt::format("slow link: {} of the usual bandwidth to every host. Check its adapter, cable and port",
                       percent_text(quantile(own, 0.5))),
           rank);
    }
    for (const LinkRecord& link : acceptance_.links) {
      const std::string other = name_of(acceptance_.devices[link.to]);
      if (link.wrong_sums > 0) fail(fmt::format("wrong sums over its link to {}", other), link.from);
      const bool is_explained = shares.contains(link.from) || shares.contains(link.to);
      if (share_of_usual(link) < least && !is_explained) {
        fail(fmt::format("slow link: {} of the usual bandwidth to {}", percent_text(share_of_usual(link)), other),
             link.from);
      }
    }
  }

  void judge_coverage_of_links() {
    std::set<int> tested;
    std::map<std::string, std::set<std::string>> likes;  // By kind: those that can be slow apart from each other.
    for (const LinkRecord& link : acceptance_.links) {
      tested.insert({link.from, link.to});
      const std::string &from = acceptance_.devices[link.from].host, &to = acceptance_.devices[link.to].host;
      likes[kind_of(link, acceptance_)].insert(from == to ? fmt::format("{} {}", link.from, link.to)
                                                          : fmt::format("{} {}", from, to));
    }
    for (const DeviceRecord& device : acceptance_.devices) {
      if (!tested.empty() && device.rate() && device.stage.empty() && !tested.contains(device.rank))
        fail("its links were not tested, as it fell silent and was left behind", device.rank);
    }
    for (const auto& [kind, like] : likes) {
      if (like.size() > 1 || before_.links.contains(kind)) continue;
      warn(fmt::format("the speed of the links {} is not judged, as they have no like here and no --baseline",
                       kind == kBetweenHosts ? kind : "within the host"));
    }
  }

  void judge_joint_run() {
    if (!acceptance_.joint_run) return;
    const RunRecord& run = *acceptance_.joint_run;
    if (!run.faults.empty()) fail("in the joint run, " + run.faults[0]);
    const std::optional<JointForecast> forecast = forecast_joint_run(acceptance_, norms_);
    if (forecast && run.images_per_sec < kLeastJointRate * forecast->rate())
      warn(fmt::format("the joint run reached {} of the prediction",
                       percent_text(run.images_per_sec / forecast->rate())));

    if (!standards_.baseline || !standards_.baseline->joint_run || norms_.devices.empty()) return;
    const RunRecord& earlier = *standards_.baseline->joint_run;
    const bool is_alike =
        earlier.global_batch == run.global_batch && before_.devices.contains(norms_.devices.begin()->first);
    const double share = run.images_per_sec / earlier.images_per_sec;
    if (is_alike && share < standards_.fail_below.value_or(kLeastRate))
      fail(fmt::format("slow: the joint run reached {} of the baseline's rate", percent_text(share)));
  }

  const Acceptance& acceptance_;
  const Standards& standards_;
  Norms norms_;
  Norms before_;
  std::vector<Finding> findings_;
  std::map<std::string, size_t> places_;
};

}  // namespace

std::vector<Finding> judge(const Acceptance& acceptance, const Standards& standards) {
  return Judge(acceptance, standards).findings();
}

std::string name_of(const DeviceRecord& device) {
  if (device.host.empty()) return fmt::format("rank {}", device.rank);
  return fmt::format("{}{} (rank {})", device.device.empty() ? "" : device.device + " on ", device.host, device.rank);
}

}  // namespace cnnbench
