#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "base/host.h"
#include "base/isolation.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "cli/accept_command.h"
#include "cli/commands.h"
#include "cli/devices.h"
#include "cli/quantities.h"
#include "train/self_check.h"

// This process only starts others, which do all that uses threads or a GPU.
namespace cnnbench {
namespace {

struct Device {
  std::string title;
  std::string kind;
  int index = 0;
};

std::vector<Device> devices_for(const Flags& flags) {
  const auto count_gpus = [&] {
    const GpuModule* gpus = choose_gpus(flags);
    return fmt::format("{} {}", kind_of_device(gpus), gpus == nullptr ? 0 : gpus->count());
  };
  const JobResult gpus = run_isolated(kSecondsForACheck, count_gpus);
  if (!gpus.succeeded) throw UserError("{}", gpus.text);
  std::vector<Device> devices;
  if (allows_device(flags, "cpu")) devices.push_back({"CPU", "cpu"});
  const auto [kind, count] = std::pair<std::string, std::string>(absl::StrSplit(gpus.text, ' '));
  for (int index = 0; index < std::stoi(count); ++index)
    devices.push_back({fmt::format("{} {}", absl::AsciiStrToUpper(kind), index), kind, index});
  return devices;
}

// The text of each is its fault, or empty.
std::vector<JobResult> run_checks(const Device& device, const std::vector<Check>& checks, const Flags& flags) {
  std::map<bool, std::unique_ptr<Backend>> backends;  // By whether they use tf32.
  const auto run = [&](int64_t index) {
    const bool tf32 = checks[index].precision.name == "tf32";
    std::unique_ptr<Backend>& backend = backends[tf32];
    if (!backend) {
      set_thread_count(usable_cores());
      backend = device.kind != "cpu" ? choose_gpus(flags)->open({.index = device.index, .tf32 = tf32})
                                     : make_cpu_backend(KernelSet::kTuned);
    }
    return checks[index].run(*backend).value_or("");
  };
  Progress progress("Checking " + device.title, checks.size());
  return run_isolated(checks.size(), kSecondsForACheck, run, [&](int64_t done) { progress.show(done); });
}

class CheckTable {
 public:
  void add(const Device& device, const Check& check, const std::string& fault) {
    if (std::ranges::count(rows_, check.row) == 0) rows_.push_back(check.row);
    ++count_;
    int& failures = failures_[{check.row, device.title}];
    if (fault.empty()) return;
    ++failures;
    faults_.push_back(fmt::format("{}, {}, {}: {}", device.title, check.row, check.name, fault));
  }

  // Returns whether all passed.
  bool print(const std::vector<Device>& devices, double seconds) const {
    const auto print_row = [&](const std::string& title, const auto& cell) {
      std::string line = fmt::format("{:<34}", title);
      for (const Device& device : devices) line += fmt::format(" {:>9}", cell(device));
      fmt::print("{}\n", line);
    };
    print_row("Check", [](const Device& device) { return device.title; });
    for (const std::string& row : rows_) {
      print_row(row, [&](const Device& device) -> std::string {
        const auto failures = failures_.find({row, device.title});
        return failures == failures_.end() ? "-"
               : failures->second == 0     ? "ok"
                                           : fmt::format("{} FAILED", failures->second);
      });
    }
    fmt::print("\n");
    for (const std::string& fault : faults_) fmt::print("{}\n", fault);
    fmt::print("{} of {} checks passed, in {:.0f} s.\n", count_ - faults_.size(), count_, seconds);
    return faults_.empty();
  }

 private:
  std::vector<std::string> rows_;
  std::map<std::pair<std::string, std::string>, int> failures_;  // By row and device.
  std::vector<std::string> faults_;
  size_t count_ = 0;
};

}  // namespace

void check_command(Arguments arguments) {
  const Stopwatch stopwatch;
  const Flags flags = parse_flags(arguments);
  flags.allow_only("check", {"device", "model", "nvidia_libraries", "duration", "out"});
  const bool soaks = seconds_in(flags, "duration").has_value();
  if (flags.is_changed("out") && !soaks) throw UserError("--out keeps the records of a soak, so give --duration too.");
  const auto model = flags.given.contains("model") ? flags.find<std::string>("model") : std::nullopt;
  if (model && std::ranges::count(all_models(), *model, &Model::name) == 0) find_model(*model, "imagenet");  // Throws.

  const std::vector<Device> devices = devices_for(flags);
  CheckTable table;
  for (const Device& device : devices) {
    const std::vector<Check> checks = checks_for(device.kind, model);
    const std::vector<JobResult> results = run_checks(device, checks, flags);
    for (size_t i = 0; i < checks.size(); ++i) table.add(device, checks[i], results[i].text);
  }
  if (!table.print(devices, stopwatch.seconds())) throw FaultFound();
  if (soaks) soak_devices(flags, arguments);
}

}  // namespace cnnbench
