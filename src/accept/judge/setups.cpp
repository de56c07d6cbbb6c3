#include "accept/judge/setups.h"

#include <algorithm>

#include <fmt/format.h>

#include "accept/judge/judge.h"

namespace cnnbench {

std::vector<Setup> setups_of(const AcceptanceFolder& folder) {
  const Acceptance acceptance = folder.read();
  std::vector<Setup> setups;
  const auto add = [&](const std::string& name, Setup setup) {
    setup.source = folder.path();
    setup.name = setup.variant = name;
    setups.push_back(std::move(setup));
  };
  if (acceptance.joint_run) add("the joint run", setup_of({*acceptance.joint_run}, Framework::kCnnbench));
  for (const DeviceRecord& device : acceptance.devices) {
    const std::optional<double> rate = device.rate();
    RunRecord run{.config = {{"model", device.workload}},
                  .system = {device.setup.begin(), device.setup.end()},
                  .global_batch = device.batch,
                  .images_per_sec = rate.value_or(0)};
    run.system["device"] = device.name;
    add(fmt::format("rank {}", device.rank),
        rate ? setup_of({run}, Framework::kCnnbench) : Setup{.failure = "it did not finish its soak"});
  }

  const auto carrier = std::ranges::find_if(setups, &Setup::has_results);
  for (const Finding& finding : judge(acceptance, {}).findings) {
    if (!finding.is_fault || carrier == setups.end()) continue;
    const std::string subject = finding.ranks.empty() ? "" : name_of(acceptance.devices[finding.ranks[0]]) + ": ";
    carrier->runs[0].faults.push_back(subject + finding.what);
  }
  return setups;
}

}  // namespace cnnbench
