#include "accept/judge/page.h"

#include <algorithm>

#include <fmt/ranges.h>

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
  Reporter(const Acceptance& acceptance, const Standards& standards)
      : acceptance_(acceptance), findings_(judge(acceptance, standards)) {
    for (const Finding& finding : findings_) {
      if (finding.is_fault) faulty_.insert(finding.ranks.begin(), finding.ranks.end());
    }
    for (const DeviceRecord& device : devices_) {
      if (device.rate()) slowest_first_.push_back(&device);
    }
    std::ranges::sort(slowest_first_, {}, [this](const DeviceRecord* device) { return share_of(*device); });
  }

  bool passes() const { return findings_.empty() || !findings_[0].is_fault; }

  Section verdict() const {
    std::set<std::string> hosts;
    for (const DeviceRecord& device : devices_) hosts.insert(device.host);
    const int64_t faults = std::ranges::count_if(findings_, &Finding::is_fault);
    const std::string headline = fmt::format("{}: {} on {}, with {} and {}.", passes() ? "PASS" : "FAIL",
                                             count_of(devices_.size(), "device"), count_of(hosts.size(), "host"),
                                             count_of(faults, "fault"), count_of(findings_.size() - faults, "warning"));
    Section section{"Verdict", {Paragraph{headline, Paragraph::kHeadline}}};
    for (const Finding& finding : std::span(findings_).first(std::min(findings_.size(), kMostFindings)))
      section.add(paragraph_of(finding));
    if (findings_.size() > kMostFindings) {
      section.add(Paragraph{fmt::format("The page lists {} more at its end.", findings_.size() - kMostFindings)});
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
    Table table{
        {slowest_first_.size() > kMostRows ? "The slowest" : "Device", ">Images/s", ">Of the median", "Result"}};
    for (const DeviceRecord* device : slowest_first_) {
      add_point(plot, device->rank, share_of(*device), faulty_.contains(device->rank), name_of(*device));
      if (table.rows.size() == kMostRows) continue;
      table.rows.push_back(
          {name_of(*device), scaled_text(device->rate(), 1), percent_text(share_of(*device)), result_of(*device)});
    }
    section.blocks.insert(section.blocks.end(), {std::move(plot), std::move(table)});
    return section;
  }

  Section links() const {
    std::vector<LinkRecord> links = acceptance_.links;
    if (links.empty()) return {};
    std::ranges::sort(links, {}, [this](const LinkRecord& link) { return share_of(link); });
    Plot plot = plot_by_rank("Slowest link of each device");
    Table table{{links.size() > kMostRows ? "The slowest" : "Link", ">Gbit/s", ">Of the usual", ">Latency (us)"}};
    std::set<int> shown;
    for (const LinkRecord& link : links) {
      const std::string name = fmt::format("{} to {}", name_of(devices_[link.from]), name_of(devices_[link.to]));
      for (const int rank : {link.from, link.to}) {
        if (shown.insert(rank).second) add_point(plot, rank, share_of(link), faulty_.contains(rank), name);
      }
      if (table.rows.size() == kMostRows) continue;
      table.rows.push_back({name, figure_text(8e-9 * link.link.bytes_per_second), percent_text(share_of(link)),
                            figure_text(1e6 * link.link.latency_seconds)});
    }
    std::string text = fmt::format("{} over {}.", count_of(links.size(), "pair"), links[0].transport);
    if (norms_.links.contains(kBetweenHosts))
      text += fmt::format(" Between hosts, a usual one has {}.", describe(norms_.links.at(kBetweenHosts)));
    return {"Links", {Paragraph{text}, std::move(plot), std::move(table)}};
  }

  Section joint_run() const {
    if (!forecast_ || !acceptance_.joint_run) return {};
    const double measured = acceptance_.joint_run->images_per_sec;
    const double apart = forecast_->devices * forecast_->step.predicted_rate(forecast_->link, 1);
    const std::string text = fmt::format(
        "{} trained together at {} images/s. That is {} of the {} predicted for usual devices and links, and {} of "
        "what so many do apart.",
        count_of(forecast_->devices, "device"), figure_text(measured), percent_text(measured / forecast_->rate()),
        figure_text(forecast_->rate()), percent_text(measured / apart));
    BarChart chart{"Images/s"};
    for (const auto& [label, rate] :
         {std::pair{"Measured", measured}, {"Predicted", forecast_->rate()}, {"Apart", apart}})
      chart.groups.push_back({label, {{rate, figure_text(rate)}}});
    return {"Joint run", {Paragraph{text}, std::move(chart)}};
  }

  Section prediction() const { return forecast_ ? prediction_section(forecast_->step, forecast_->link) : Section(); }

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
      Table table{{kind, "Most have"}};
      for (const auto& [key, value] : norm.setup) table.rows.push_back({key, value.empty() ? "(they differ)" : value});
      section.add(std::move(table));
    }
    return section;
  }

  Section all_devices() const {
    Table table{{"Device", "Identity", ">Images/s", ">GFLOP/s", ">GB/s", ">Top C", ">Images a joule", "Result"}};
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
  const char* result_of(const DeviceRecord& device) const { return faulty_.contains(device.rank) ? "FAIL" : "pass"; }

  Plot plot_by_rank(const char* title) const {
    const Plot::Series usual{"usual", Plot::Series::kGuide, {{0, 100}, {devices_.size() - 1.0, 100}}};
    return {title,
            {.title = "Rank", .is_whole = true},
            {"Percent of the usual"},
            {{"devices that pass", Plot::Series::kDots}, {"devices with a fault", Plot::Series::kDots}, usual}};
  }
  static void add_point(Plot& plot, int rank, double share, bool is_faulty, const std::string& name) {
    plot.series[is_faulty ? 1 : 0].points.push_back({1.0 * rank, 100 * share, name});
  }

  std::string place_of(const std::vector<int>& ranks) const {
    constexpr size_t kMostHosts = 6;
    if (ranks.size() == 1) {
      const DeviceRecord& device = devices_[ranks[0]];
      return device.is_gpu() ? fmt::format("{}, {}", name_of(device), identity_text(device)) : name_of(device);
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
  std::vector<Finding> findings_;
  std::set<int> faulty_;
  std::vector<const DeviceRecord*> slowest_first_;
};

}  // namespace

AcceptanceReport report_acceptance(const Acceptance& acceptance, const Standards& standards) {
  const Reporter reporter(acceptance, standards);
  const Document summary{
      "cnnbench acceptance",
      {reporter.verdict(), reporter.rates(), reporter.links(), reporter.joint_run(), reporter.unread()}};
  Document page = summary;
  page.sections.insert(page.sections.end() - 1, {reporter.prediction(), reporter.soaks()});
  page.sections.insert(page.sections.end(), {reporter.setup(), reporter.all_devices(), reporter.more_findings()});
  return {reporter.passes(), std::move(page), summary};
}

}  // namespace cnnbench
