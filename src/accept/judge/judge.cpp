#include "accept/judge/judge.h"

#include <algorithm>

#include "base/text.h"
#include "report/figures.h"

namespace cnnbench {
namespace {

constexpr double kLeastRate = 0.85;
constexpr double kLeastBandwidth = 0.6;  // A link that has lost half its lanes falls below this.
constexpr double kLeastCeiling = 0.7;    // The peaks come from short bursts, so a low one is only a warning.
constexpr double kLeastJointRate = 0.75;

template <class Value>
const Value* entry_of(const std::map<std::string, Value>& entries, const std::string& key) {
  const auto found = entries.find(key);
  return found == entries.end() ? nullptr : &found->second;
}

// With many devices, the scatter of healthy ones is known, so the limit can be tighter.
double least_share(const DeviceNorm& norm) {
  return norm.count < 8 ? kLeastRate : std::clamp(1 - 6 * norm.scatter, kLeastRate, 0.95);
}

constexpr std::optional<int> kWholeJob;  // The rank of a finding that concerns no single device.

class Judge {
 public:
  Judge(const Acceptance& acceptance, const Standards& standards) : acceptance_(acceptance), standards_(standards) {}

  Judgement judgement() && {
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
    std::ranges::stable_partition(result_.findings, &Finding::is_fault);
    return std::move(result_);
  }

 private:
  void add(bool is_fault, const std::string& what, std::optional<int> rank) {
    const size_t place = places_.emplace(what, result_.findings.size()).first->second;
    if (place == result_.findings.size()) result_.findings.push_back({is_fault, what});
    if (rank) result_.findings[place].ranks.push_back(*rank);
    if (rank && is_fault) result_.suspects.insert(*rank);
  }
  template <class... Args>
  void fail(std::optional<int> rank, fmt::format_string<Args...> format, Args&&... args) {
    add(true, fmt::format(format, std::forward<Args>(args)...), rank);
  }

  template <class... Args>
  void warn(std::optional<int> rank, fmt::format_string<Args...> format, Args&&... args) {
    add(false, fmt::format(format, std::forward<Args>(args)...), rank);
  }

  void judge_course(const DeviceRecord& device) {
    if (!device.stage.empty()) {
      fail(device.rank, "{}",
           device.failure.empty() ? fmt::format("stopped answering during {}: it died or was cut off", device.stage)
                                  : fmt::format("failed during {}: {}", device.stage, device.failure));
    } else if (!device.failure.empty()) {
      fail(device.rank, "{}", device.failure);
    }
    if (!device.check_faults.empty()) {
      fail(device.rank, "failed {} of {} in the self-test, first {}", device.check_faults.size(),
           count_of(device.checks, "check"), device.check_faults[0]);
    }
  }

  void judge_soak(const DeviceRecord& device, const SoakRecord& soak) {
    for (const std::string& fault : soak_faults(soak)) fail(device.rank, "{}", fault);
    for (const std::string& warning : soak_warnings(soak)) warn(device.rank, "{}", warning);
    const std::string* earlier = entry_of(before_.checksums, device.recipe);
    const bool is_known = earlier != nullptr && !earlier->empty();
    const std::string& usual = is_known ? *earlier : norms_.checksums.at(device.recipe);
    if (usual.empty()) {
      fail(device.rank,
           "silent corruption: devices of one kind got different results from one step, and no result has a majority");
    } else if (soak.checksum != usual) {
      fail(device.rank, "silent corruption: one step gave a different result than on {}",
           is_known ? "the baseline" : "the other devices of its kind");
    }

    const std::span samples(soak.samples);
    if (samples.size() < SoakRecord::kMostSamples) return;
    const size_t third = samples.size() / 3;
    const double kept = merged(samples.last(third)).images_per_sec() / merged(samples.first(third)).images_per_sec();
    if (kept < 0.9) warn(device.rank, "its rate fell by {} over the soak", percent_text(1 - kept));
  }

  void judge_rate(const DeviceRecord& device, double rate) {
    const DeviceNorm &peers = norms_.devices.at(kind_of(device)), *earlier = entry_of(before_.devices, kind_of(device));
    if (standards_.baseline && earlier == nullptr) warn(device.rank, "the baseline has no {}", kind_of(device));
    const auto limit_by = [&](const DeviceNorm& norm) { return standards_.fail_below.value_or(least_share(norm)); };
    const double by_peers = limit_by(peers) * peers.rate, floor = standards_.least_rate.value_or(0);
    const double by_baseline = earlier == nullptr ? 0 : limit_by(*earlier) * earlier->rate;
    if (peers.count > 1 || earlier != nullptr || standards_.least_rate) {
      result_.least_rates[device.rank] = std::max({peers.count > 1 ? by_peers : 0, by_baseline, floor});
    } else {
      warn(device.rank,
           "its speed is not judged, because there is no other device of its kind. Give --baseline or "
           "--min_images_per_sec to 'accept' or 'report'");
    }

    if (earlier != nullptr && rate > 1.5 * earlier->rate)
      warn(device.rank, "much faster than the baseline's {} images/s. The baseline may have been disturbed",
           figure_text(earlier->rate));
    if (rate < by_peers) {
      fail(device.rank, "slow: {} images/s, which is {} of the median for its kind", figure_text(rate),
           percent_text(rate / peers.rate));
    } else if (earlier != nullptr && rate < by_baseline) {
      fail(device.rank, "slow: under {} of the baseline's {} images/s", percent_text(limit_by(*earlier)),
           figure_text(earlier->rate));
    } else if (rate < floor) {
      fail(device.rank, "slow: under the {} images/s of --min_images_per_sec", floor);
    }
    const auto judge_ceiling = [&](const char* name, std::optional<double> own, std::optional<double> usual) {
      if (own && usual && *own < kLeastCeiling * *usual)
        warn(device.rank, "its {} is {} of the median for its kind", name, percent_text(*own / *usual));
    };
    judge_ceiling("arithmetic ceiling", device.peak_flops, peers.peak_flops);
    judge_ceiling("memory bandwidth", device.peak_bandwidth, peers.peak_bandwidth);
  }

  void judge_setup(const DeviceRecord& device) {
    const DeviceNorm* earlier = entry_of(before_.devices, kind_of(device));
    for (const auto& [key, usual] : norms_.devices.at(kind_of(device)).setup) {
      const std::string* known = entry_of(device.setup, key);
      const std::string own = known == nullptr ? "unset" : *known;
      const std::string* old = earlier == nullptr ? nullptr : entry_of(earlier->setup, key);
      if (own != usual) {
        warn(device.rank, "set-up: {} is {}, where {}", key, own,
             usual.empty() ? "the others of its kind differ" : "most of its kind have " + usual);
      } else if (old != nullptr && !old->empty() && own != *old) {
        warn(device.rank, "set-up: {} is {}, where the baseline had {}", key, own, *old);
      }
    }
  }

  // Without this check, a host that has lost its GPUs would pass as a different kind of host.
  void judge_hosts() {
    std::map<std::string, int> tested;
    for (const DeviceRecord& device : acceptance_.devices) ++tested[device.host];
    const auto has_gpus = [](const Acceptance& each) {
      return std::ranges::any_of(each.devices, &DeviceRecord::is_gpu);
    };
    const bool wants_gpus = has_gpus(acceptance_) || (standards_.baseline && has_gpus(*standards_.baseline));
    for (const DeviceRecord& device : acceptance_.devices) {
      if (wants_gpus && !device.device.empty() && !device.is_gpu())
        fail(device.rank, "no GPU could be used. 'cnnbench info' on that host says why");
      if (device.gpus_on_host > tested[device.host]) {
        warn(device.rank, "only {} of the host's {} GPUs took part. Start a rank for each", tested[device.host],
             device.gpus_on_host);
      }
    }
    if (standards_.baseline && standards_.baseline->devices.size() > acceptance_.devices.size()) {
      warn(kWholeJob, "the baseline has {} devices, and this has {}", standards_.baseline->devices.size(),
           acceptance_.devices.size());
    }
  }

  double share_of_usual(const LinkRecord& link) const {
    const std::string kind = kind_of(link, acceptance_);
    const Link* earlier = entry_of(before_.links, kind);
    return link.link.bytes_per_second /
           std::max(norms_.links.at(kind).bytes_per_second, earlier == nullptr ? 0 : earlier->bytes_per_second);
  }

  // If all links from a device to other hosts are slow, the fault is at that device's end.
  void judge_links() {
    const double least = result_.least_link_share = std::min(kLeastBandwidth, standards_.fail_below.value_or(1));
    std::map<int, std::vector<double>> shares;
    for (const LinkRecord& link : acceptance_.links) {
      if (kind_of(link, acceptance_) != kBetweenHosts) continue;
      for (const int rank : {link.from, link.to}) shares[rank].push_back(share_of_usual(link));
    }
    std::erase_if(shares, [&](const auto& end) { return end.second.size() < 2 || quantile(end.second, 1) >= least; });
    for (const auto& [rank, own] : shares) {
      fail(rank, "slow link: {} of the usual bandwidth to every host. Check its adapter, cable and port",
           percent_text(quantile(own, 0.5)));
    }
    for (const LinkRecord& link : acceptance_.links) {
      const std::string other = name_of(acceptance_.devices[link.to]);
      if (link.wrong_sums > 0) fail(link.from, "wrong sums over its link to {}", other);
      const bool is_explained = shares.contains(link.from) || shares.contains(link.to);
      const bool is_slow = share_of_usual(link) < least && !is_explained;
      if (is_slow)
        fail(link.from, "slow link: {} of the usual bandwidth to {}", percent_text(share_of_usual(link)), other);
      if (is_slow || link.wrong_sums > 0) result_.suspects.insert(link.to);
    }
  }

  void judge_coverage_of_links() {
    std::set<int> tested;
    std::map<std::string, std::set<std::string>>
        independent_links;  // For each kind, those that can be slow separately.
    for (const LinkRecord& link : acceptance_.links) {
      tested.insert({link.from, link.to});
      const std::string &from = acceptance_.devices[link.from].host, &to = acceptance_.devices[link.to].host;
      independent_links[kind_of(link, acceptance_)].insert(from == to ? fmt::format("{} {}", link.from, link.to)
                                                                      : fmt::format("{} {}", from, to));
    }
    for (const DeviceRecord& device : acceptance_.devices) {
      if (!tested.empty() && device.rate() && device.stage.empty() && !tested.contains(device.rank))
        fail(device.rank, "its links were not tested, because it stopped answering");
    }
    for (const auto& [kind, links] : independent_links) {
      if (links.size() > 1 || before_.links.contains(kind)) continue;
      result_.has_unjudged_links = true;
      warn(kWholeJob,
           "the speed of the links {} is not judged, because there are no others to compare with. Give --baseline",
           kind == kBetweenHosts ? kind : "within the host");
    }
  }

  void judge_joint_run() {
    if (!acceptance_.joint_run) return;
    const RunRecord& run = *acceptance_.joint_run;
    if (!run.faults.empty()) fail(kWholeJob, "in the joint run, {}", run.faults[0]);
    const std::optional<JointForecast> forecast = forecast_joint_run(acceptance_, norms_);
    if (forecast && run.images_per_sec < kLeastJointRate * forecast->rate())
      warn(kWholeJob, "the joint run reached {} of the prediction",
           percent_text(run.images_per_sec / forecast->rate()));

    if (!standards_.baseline || !standards_.baseline->joint_run || norms_.devices.empty()) return;
    const RunRecord& earlier = *standards_.baseline->joint_run;
    const bool is_alike =
        earlier.global_batch == run.global_batch && before_.devices.contains(norms_.devices.begin()->first);
    const double share = run.images_per_sec / earlier.images_per_sec;
    if (is_alike && share < standards_.fail_below.value_or(kLeastRate))
      fail(kWholeJob, "slow: the joint run reached {} of the baseline's rate", percent_text(share));
  }

  const Acceptance& acceptance_;
  const Standards& standards_;
  Norms norms_{acceptance_};
  Norms before_{standards_.baseline.value_or(Acceptance())};
  Judgement result_;
  std::map<std::string, size_t> places_;
};

}  // namespace

bool Judgement::has_fault(int rank) const {
  return suspects.contains(rank) && std::ranges::any_of(findings, [&](const Finding& finding) {
           return finding.is_fault && std::ranges::count(finding.ranks, rank) > 0;
         });
}

Judgement judge(const Acceptance& acceptance, const Standards& standards) {
  return Judge(acceptance, standards).judgement();
}

std::string name_of(const DeviceRecord& device) {
  if (device.host.empty()) return fmt::format("rank {}", device.rank);
  return fmt::format("{}{} (rank {})", device.device.empty() ? "" : device.device + " on ", device.host, device.rank);
}

}  // namespace cnnbench
