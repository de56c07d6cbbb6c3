#include <algorithm>

#include <absl/strings/ascii.h>
#include <nlohmann/json.hpp>

#include "base/host.h"
#include "base/isolation.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "check/self_check.h"
#include "cli/accept_command.h"
#include "cli/commands.h"
#include "cli/devices.h"
#include "cli/quantities.h"
#include "cli/verdict_files.h"

// This process only starts others, which do all that uses threads or a GPU.
namespace cnnbench {
namespace {

struct CheckedDevice {
  std::string title;
  PlatformTraits platform;
  int index = 0;
};

// Only a child process may look for GPUs. It sends back the traits that decide the list of checks.
std::vector<CheckedDevice> devices_for(const Flags& flags) {
  using Gpu = std::tuple<std::string, bool, bool, bool>;
  const JobResult found = run_isolated(kSecondsForACheck, [&] {
    const Platform& platform = choose_platform(flags);
    std::vector<Gpu> gpus;
    for (int index = 0; !platform.is_host && index < platform.count(); ++index) {
      const PlatformTraits traits = platform.traits_of(index);
      gpus.emplace_back(traits.name, traits.has_tf32, traits.has_bf16, traits.fuses);
    }
    return nlohmann::json(gpus).dump();
  });
  if (!found.succeeded) throw UserError("{}", found.text);
  std::vector<CheckedDevice> devices;
  if (allows_device(flags, "cpu")) devices.push_back({"CPU", cpu_platform()});
  const auto gpus = nlohmann::json::parse(found.text).get<std::vector<Gpu>>();
  for (int index = 0; const auto& [name, has_tf32, has_bf16, fuses] : gpus) {
    devices.push_back({fmt::format("{} {}", absl::AsciiStrToUpper(name), index),
                       {.has_tf32 = has_tf32, .has_bf16 = has_bf16, .fuses = fuses},
                       index});
    ++index;
  }
  return devices;
}

constexpr const char* kSkipped = "skipped";

class CheckTable {
 public:
  // `result` is the fault, kSkipped, or empty.
  void add(const CheckedDevice& device, const Check& check, const std::string& result) {
    if (std::ranges::count(rows_, check.row) == 0) rows_.push_back(check.row);
    int& failures = failures_[{check.row, device.title}];
    ++(result == kSkipped ? skipped_ : count_);
    const Status status = result.empty() ? Status::kPass : result == kSkipped ? Status::kNotJudged : Status::kFail;
    const std::string group = fmt::format("{}, {}", device.title, check.row);
    report.cases.push_back(
        {group, check.name, status, result.empty() ? "" : fmt::format("{}, {}: {}", group, check.name, result)});
    if (status != Status::kFail) return;
    ++failures;
    print_notice(report.cases.back().message);
  }

  std::string cell(const std::string& row, const CheckedDevice& device) const {
    const auto failures = failures_.find({row, device.title});
    if (failures == failures_.end()) return "-";
    return failures->second == 0 ? "ok" : fmt::format("{} FAILED", failures->second);
  }

  void print(const std::vector<CheckedDevice>& devices, double seconds) const {
    const auto print_row = [&](const std::string& title, const auto& text_for) {
      std::string line = fmt::format("{:<34}", title);
      for (const CheckedDevice& device : devices) line += fmt::format(" {:>9}", text_for(device));
      log_line(line);
    };
    print_row("Check", [](const CheckedDevice& device) { return device.title; });
    for (const std::string& row : rows_) print_row(row, [&](const CheckedDevice& device) { return cell(row, device); });
    log_line("");
    const std::vector<std::string> faults = report.failures();
    for (const std::string& fault : faults) log_line(fault);
    log_line(fmt::format("{} of {} checks passed, in {:.0f} s.", count_ - faults.size(), count_, seconds));
    if (skipped_ > 0)
      log_line(fmt::format("{} more were skipped, because the device has no kernel for that fusion.", skipped_));
  }

  Report report{"check"};

 private:
  std::vector<std::string> rows_;
  std::map<std::pair<std::string, std::string>, int> failures_;  // By row and device.
  size_t count_ = 0;
  size_t skipped_ = 0;
};

// Each fault and each row goes to stderr at once, so that a check that is cut short has told what it found.
void run_checks(const CheckedDevice& device, const std::vector<Check>& checks, const Flags& flags, CheckTable& table) {
  std::map<bool, std::unique_ptr<Backend>> backends;  // By whether they use tf32.
  const auto run = [&](int64_t index) -> std::string {
    const bool tf32 = checks[index].precision.is_tf32;
    std::unique_ptr<Backend>& backend = backends[tf32];
    if (!backend) {
      set_thread_count(usable_cores());
      backend = (device.platform.is_host ? cpu_platform() : choose_platform(flags))
                    .open({.index = device.index, .tf32 = tf32});
    }
    return checks[index].is_skipped(*backend) ? kSkipped : checks[index].run(*backend).value_or("");
  };
  Progress progress("Checking " + device.title, checks.size());
  const auto tell = [&](int64_t index, const JobResult& result) {
    const std::string& row = checks[index].row;
    table.add(device, checks[index], result.text);
    if (index + 1 == std::ssize(checks) || checks[index + 1].row != row)
      print_notice(fmt::format("{}, {}: {}", device.title, row, table.cell(row, device)));
    progress.show(index + 1);
  };
  run_isolated(checks.size(), flags.find<int64_t>("seconds_per_check").value_or(kSecondsForACheck), run, tell);
}

}  // namespace

void check_command(Arguments arguments) {
  const Stopwatch stopwatch;
  Flags flags = parse_flags(arguments);
  flags.allow_only_those_of("check");
  const bool soaks = seconds_in(flags, "duration").has_value();
  if (flags.is_changed("out") && !soaks) throw UserError("--out keeps the records of a soak, so give --duration too.");
  const auto model = flags.given.contains("model") ? flags.find<std::string>("model") : std::nullopt;
  if (model && std::ranges::count(all_models(), *model, &Model::name) == 0) find_model(*model, "imagenet");  // Throws.

  require_writable_verdict(flags);
  const std::vector<CheckedDevice> devices = devices_for(flags);
  CheckTable table;
  for (const CheckedDevice& device : devices) run_checks(device, checks_for(device.platform, model), flags, table);
  table.print(devices, stopwatch.seconds());
  Report& report = table.report;
  if (soaks && report.status() == Status::kPass) {
    flags.values["seconds_per_check"] = {};
    Report soak = soak_devices(flags, arguments);
    std::ranges::move(soak.cases, std::back_inserter(report.cases));
    report.tables = std::move(soak.tables);
  }
  conclude(report, flags);
}

}  // namespace cnnbench
