#include "accept/judge/page.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "accept/judge/verdict.h"
#include "base/cores.h"
#include "base/text.h"
#include "report/figures.h"
#include "report/sections.h"

namespace cnnbench {
namespace {

constexpr size_t kMostFindings = 24;
constexpr size_t kMostRows = 8;

std::string scaled_text(std::optional<double> value, double unit) { return value ? figure_text(*value / unit) : "-"; }

std::string identity_text(const DeviceRecord& device) {
  std::vector<std::string> parts;
  for (const auto& [key, value] : device.identity) {
    if (key != "uuid") parts.push_back(key == "pci_address" ? value : fmt::format("{} {}", key, value));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

class Reporter {
 public:
  Reporter(const Acceptance& acceptance, const Judgement& judgement) : acceptance_(acceptance), judgement_(judgement) {
    for (const DeviceRecord& device : devices_) {
      if (device.rate()) slowest_first_.push_back(&device);
    }
    std::ranges::sort(slowest_first_, {}, [this](const DeviceRecord* device) { return share_of(*device); });
  }

  Section verdict(Status status) const {
    std::set<std::string> hosts;
    for (const DeviceRecord& device : devices_) hosts.insert(device.host);
    const int64_t faults = std::ranges::count_if(findings_, &Finding::is_fault);
    const auto [word, tone] = status == Status::kPass   ? std::pair("PASS", Paragraph::kGoodNews)
                              : status == Status::kFail ? std::pair("FAIL", Paragraph::kBadNews)
                                                        : std::pair("NOT JUDGED", Paragraph::kOpenNews);
    const std::string headline =
        fmt::format("{}: {} on {}, with {} and {}.{}", word, count_of(devices_.size(), "device"),
                    count_of(hosts.size(), "host"), count_of(faults, "fault"),
                    count_of(findings_.size() - faults, "warning"), status == Status::kFail ? "" : gaps_text());
    Section section{"Verdict", {Paragraph{headline, tone}}};
    add_what_was_measured(section);
    for (const Finding& finding : std::span(findings_).first(std::min(findings_.size(), kMostFindings)))
      section.add(paragraph_of(finding));
    if (findings_.size() > kMostFindings) {
      section.add(Paragraph{fmt::format("The page lists {} more at its end.", findings_.size() - kMostFindings)});
    }
    if (const std::string drain = hosts_to_drain(acceptance_, judgement_); !drain.empty()) {
      section.add(Paragraph{"To drain these hosts in Slurm:"});
      section.add(Paragraph{shell_line(std::vector<std::string>{"scontrol", "update", "NodeName=" + drain,
                                                                "State=DRAIN", "Reason=cnnbench"}),
                            Paragraph::kCommand});
    }
    return section;
  }

  Section more_findings() const {
    Section section{.title = "More findings", .is_folded = true};
    for (size_t i = kMostFindings; i < findings_.size(); ++i) section.add(paragraph_of(findings_[i]));
    return section;
  }

  Section rates() const {
    if (slowest_first_.empty()) return {};
    Section section{"Devices"};
    for (const auto& [kind, norm] : norms_.devices) {
      section.add(Paragraph{fmt::format("{}: a median of {} images/s over {}, with ceilings of {} GFLOP/s and {} GB/s.",
                                        kind, figure_text(norm.rate), count_of(norm.count, "device"),
                                        scaled_text(norm.peak_flops, 1e9), scaled_text(norm.peak_bandwidth, 1e9))});
    }
    Plot plot = plot_by_rank("Rate of each device");
    Table table{{slowest_first_.size() > kMostRows ? "The slowest" : "Device", ">Images/s", ">Of the median", "!Result",
                 ">Limit"}};
    for (const DeviceRecord* device : slowest_first_) {
      add_point(plot, device->rank, share_of(*device), name_of(*device));
      if (table.rows.size() == kMostRows) continue;
      table.rows.push_back({name_of(*device), scaled_text(device->rate(), 1), percent_text(share_of(*device)),
                            result_of(*device), limit_of(*device)});
    }
    add_rate_limits(plot);
    section.blocks.insert(section.blocks.end(), {std::move(plot), std::move(table)});
    return section;
  }

  Section links() const {
    std::vector<LinkRecord> links = acceptance_.links;
    if (links.empty()) return {};
    std::ranges::sort(links, {}, [this](const LinkRecord& link) { return share_of(link); });
    Plot plot = plot_by_rank("Slowest link of each device");
    const double limit = 100 * judgement_.least_link_share;
    if (!judgement_.has_unjudged_links)
      plot.series.push_back({"limit", Plot::Series::kLimit, {{0, limit}, {last_rank(), limit}}});
    Table table{{links.size() > kMostRows ? "The slowest" : "Link", ">Gbit/s", ">Of the usual", ">Latency (us)"}};
    std::set<int> shown;
    for (const LinkRecord& link : links) {
      const std::string name = fmt::format("{} to {}", name_of(devices_[link.from]), name_of(devices_[link.to]));
      for (const int rank : {link.from, link.to}) {
        // A link to a faulty device says nothing about its other end.
        const bool is_telling = judgement_.has_fault(rank) || !judgement_.has_fault(link.from + link.to - rank);
        if (is_telling && shown.insert(rank).second) add_point(plot, rank, share_of(link), name);
      }
      if (table.rows.size() == kMostRows) continue;
      table.rows.push_back({name, figure_text(8e-9 * link.link.bytes_per_second), percent_text(share_of(link)),
                            figure_text(1e6 * link.link.latency_seconds)});
    }
    std::string text = fmt::format("{} over {}.", count_of(links.size(), "pair"), links[0].transport);
    if (norms_.links.contains(kBetweenHosts))
      text += fmt::format(" A typical link between hosts has {}.", describe(norms_.links.at(kBetweenHosts)));
    return {"Links", {Paragraph{text}, std::move(plot), std::move(table)}};
  }

  Section joint_run() const {
    if (!forecast_ || !acceptance_.joint_run) return {};
    const double measured = acceptance_.joint_run->images_per_sec;
    const double apart = forecast_->devices * forecast_->step.predicted_rate(forecast_->links, 1);
    const std::string text = fmt::format(
        "{} trained together at {} images/s. That is {} of the {} predicted for typical devices and links, and {} of "
        "the sum of their separate rates.",
        count_of(forecast_->devices, "device"), figure_text(measured), percent_text(measured / forecast_->rate()),
        figure_text(forecast_->rate()), percent_text(measured / apart));
    BarChart chart{"Images/s"};
    for (const auto& [label, rate] :
         {std::pair{"Measured", measured}, {"Predicted", forecast_->rate()}, {"Sum of the separate rates", apart}})
      chart.groups.push_back({label, {{rate, figure_text(rate)}}});
    return {"Joint run", {Paragraph{text}, std::move(chart)}};
  }

  Section prediction() const { return forecast_ ? prediction_section(forecast_->step, forecast_->links) : Section(); }

  // Shows the median device, and then each device that has a finding of its own.
  Section soaks() const {
    constexpr size_t kMostCurves = 6;
    std::vector<NamedSoak> soaks;
    std::set<int> shown;
    const auto show = [&](const DeviceRecord& device, const char* note = "") {
      if (device.soak && soaks.size() < kMostCurves && shown.insert(device.rank).second)
        soaks.push_back({name_of(device) + note, &*device.soak});
    };
    if (slowest_first_.size() > kMostCurves) show(*slowest_first_[slowest_first_.size() / 2], ", the median");
    for (const Finding& finding : findings_) {
      if (finding.ranks.size() == 1) show(devices_[finding.ranks[0]]);
    }
    for (const DeviceRecord* device : slowest_first_) show(*device);
    return soak_section(soaks);
  }

  Section unread() const {
    std::map<std::string, std::vector<int>> ranks;
    for (const DeviceRecord& device : devices_) {
      if (device.soak && !device.soak->unread.empty()) ranks[device.soak->unread].push_back(device.rank);
    }
    Section section{"Not read"};
    for (const auto& [what, own] : ranks) section.add(Paragraph{place_of(own) + ": " + what});
    return section;
  }

  Section setup() const {
    Section section{"Set-up",
                    {Paragraph{fmt::format("Started at {} by", acceptance_.started)},
                     Paragraph{acceptance_.command, Paragraph::kCommand}}};
    for (const auto& [kind, norm] : norms_.devices) {
      Table table{{kind, "Most common value"}};
      for (const auto& [key, value] : norm.setup) table.rows.push_back({key, value.empty() ? "(they differ)" : value});
      section.add(std::move(table));
    }
    return section;
  }

  Section all_devices() const {
    Table table{{"Device", "Identity", ">Images/s", ">GFLOP/s", ">GB/s", ">Hottest, °C", ">Images a joule", "!Result"}};
    for (const DeviceRecord& device : devices_) {
      const SoakSample all = device.soak ? merged(device.soak->samples) : SoakSample();
      table.rows.push_back({name_of(device), identity_text(device), scaled_text(device.rate(), 1),
                            scaled_text(device.peak_flops, 1e9), scaled_text(device.peak_bandwidth, 1e9),
                            scaled_text(all.celsius, 1), scaled_text(all.images_per_joule(), 1), result_of(device)});
    }
    return {"All devices", {std::move(table)}, devices_.size() > 2 * kMostRows};
  }

 private:
  double share_of(const DeviceRecord& device) const {
    return device.rate().value_or(0) / norms_.devices.at(kind_of(device)).rate;
  }
  double share_of(const LinkRecord& link) const {
    return link.link.bytes_per_second / norms_.links.at(kind_of(link, acceptance_)).bytes_per_second;
  }
  const char* result_of(const DeviceRecord& device) const {
    const Status status = status_of(device, judgement_);
    return status == Status::kPass ? "pass" : status == Status::kFail ? "FAIL" : "not judged";
  }

  std::string limit_of(const DeviceRecord& device) const {
    const auto limit = judgement_.least_rates.find(device.rank);
    return limit == judgement_.least_rates.end() ? "-" : figure_text(limit->second);
  }

  std::string gaps_text() const {
    if (const size_t unjudged = devices_.size() - judgement_.least_rates.size(); unjudged > 0)
      return fmt::format(" The speed of {} could not be judged.", count_of(unjudged, "device"));
    return judgement_.has_unjudged_links ? " The speed of the links could not be judged." : "";
  }

  void add_what_was_measured(Section& section) const {
    std::set<std::string> kinds;
    for (const DeviceRecord* device : slowest_first_) {
      const std::optional<int64_t> side = device->image_size;
      kinds.insert(kind_of(*device) + (side ? fmt::format(" ({0} x {0} pixels)", *side) : ""));
    }
    section.add(Paragraph{fmt::format("Measured: {}. Date: {}.",
                                      kinds.empty() ? "nothing" : fmt::format("training of {}", fmt::join(kinds, "; ")),
                                      acceptance_.started)});
  }

  static constexpr int kSound = 0, kFaulty = 1;  // The first two series of this plot.
  Plot plot_by_rank(const char* title) const {
    return {title,
            {.title = "Rank", .is_whole = true},
            {"Percent of the usual"},
            {{"devices with no fault", Plot::Series::kDots, {}, kGoodColour},
             {"devices with a fault", Plot::Series::kDots, {}, kBadColour},
             {"usual", Plot::Series::kGuide, {{0, 100}, {last_rank(), 100}}}}};
  }
  double last_rank() const { return std::max(devices_.size() - 1.0, 1.0); }
  void add_point(Plot& plot, int rank, double share, const std::string& name) const {
    plot.series[judgement_.has_fault(rank) ? kFaulty : kSound].points.push_back({1.0 * rank, 100 * share, name});
  }

  // Each kind of device may have another limit.
  void add_rate_limits(Plot& plot) const {
    Plot::Series limit{"limit", Plot::Series::kLimit};
    for (const auto& [rank, rate] : judgement_.least_rates) {
      const double percent = 100 * rate / norms_.devices.at(kind_of(devices_[rank])).rate;
      limit.points.insert(limit.points.end(),
                          {{std::max(rank - 0.5, 0.0), percent}, {std::min(rank + 0.5, last_rank()), percent}});
    }
    if (!limit.points.empty()) plot.series.push_back(std::move(limit));
  }

  std::string place_of(const std::vector<int>& ranks) const {
    constexpr size_t kMostHosts = 6;
    if (ranks.size() == 1) {
      const DeviceRecord& device = devices_[ranks[0]];
      return device.is_gpu() && !device.identity.empty() ? fmt::format("{}, {}", name_of(device), identity_text(device))
                                                         : name_of(device);
    }
    if (ranks.size() == devices_.size()) return "All devices";
    std::map<std::string, std::vector<int>> by_host;
    for (const int rank : ranks) by_host[devices_[rank].host].push_back(rank);
    std::vector<std::string> names;
    for (const auto& [host, own] : by_host) {
      if (names.size() == kMostHosts) break;
      names.push_back(fmt::format("{} (rank{} {})", host.empty() ? "Unknown hosts" : host, own.size() > 1 ? "s" : "",
                                  format_cores(own)));
    }
    if (by_host.size() > kMostHosts) names.push_back("and " + count_of(by_host.size() - kMostHosts, "more host"));
    return fmt::to_string(fmt::join(names, ", "));
  }

  Paragraph paragraph_of(const Finding& finding) const {
    return {fmt::format("{}{}{}", finding.ranks.empty() ? "" : place_of(finding.ranks) + ": ", finding.what,
                        finding.what.ends_with('.') ? "" : "."),
            finding.is_fault ? Paragraph::kFault : Paragraph::kWarning};
  }

  const Acceptance& acceptance_;
  const std::vector<DeviceRecord>& devices_ = acceptance_.devices;
  Norms norms_{acceptance_};
  std::optional<JointForecast> forecast_ = forecast_joint_run(acceptance_, norms_);
  const Judgement& judgement_;
  const std::vector<Finding>& findings_ = judgement_.findings;
  std::vector<const DeviceRecord*> slowest_first_;
};

}  // namespace

Report report_acceptance(const Acceptance& acceptance, const Standards& standards) {
  const Judgement judgement = judge(acceptance, standards);
  Report report = verdict_for_programs(acceptance, judgement);
  report.is_judged |= !standards.needs_speed;
  const Reporter reporter(acceptance, judgement);
  report.page = report.summary = {
      "cnnbench acceptance",
      {reporter.verdict(report.status()), reporter.rates(), reporter.links(), reporter.joint_run(), reporter.unread()}};
  std::vector<Section>& sections = report.page.sections;
  sections.insert(sections.end() - 1, {reporter.prediction(), reporter.soaks()});
  sections.insert(sections.end(), {reporter.setup(), reporter.all_devices(), reporter.more_findings()});
  return report;
}

}  // namespace cnnbench
