#include "cli/devices.h"

#include <absl/strings/match.h>
#include <fmt/ranges.h>

#include "base/cores.h"

namespace cnnbench {

bool allows_device(const Flags& flags, std::string_view device) {
  const auto asked = flags.find<std::string>("device");
  return !asked || absl::EqualsIgnoreCase(*asked, device);
}

const GpuModule* choose_gpus(const Flags& flags) {
  const bool insists = !allows_device(flags, "cpu");
  const bool is_reference = flags.get<std::string>("kernels") == "reference";
  if (insists && is_reference) throw UserError("--kernels=reference runs only on the CPU. Leave --device=gpu out.");
  if (is_reference || !allows_device(flags, "gpu")) return nullptr;

  const Gpus gpus = find_gpus(flags.find<std::string>("nvidia_libraries").value_or(""));
  if (gpus.count > 0) {
    if (flags.is_changed("num_gpus") || flags.is_changed("variable_update") || flags.is_changed("job_name"))
      nccl_version(flags.find<std::string>("nvidia_libraries").value_or(""));
    return gpus.module;
  }
  if (insists) throw UserError("--device=gpu: no GPU can be used. {}", fmt::join(gpus.missing, " "));
  if (gpus.is_mendable)
    print_notice(fmt::format("using only the CPU, as no GPU can be used. {}", fmt::join(gpus.missing, " ")));
  return nullptr;
}

int count_local_devices(const Flags& flags) {
  const GpuModule* gpus = choose_gpus(flags);
  return gpus ? gpus->count() : count_numa_nodes(allowed_cores());
}

}  // namespace cnnbench
