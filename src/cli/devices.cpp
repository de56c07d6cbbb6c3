#include "cli/devices.h"

#include <absl/strings/match.h>
#include <fmt/ranges.h>

namespace cnnbench {

bool allows_device(const Flags& flags, std::string_view device) {
  const auto asked = flags.find<std::string>("device");
  return !asked || absl::EqualsIgnoreCase(*asked, device);
}

const Platform& choose_platform(const Flags& flags) {
  const bool insists = !allows_device(flags, "cpu");
  const char* wanted = allows_device(flags, "gpu") ? "gpu" : "xpu";
  if (flags.text("kernels") == "reference") {
    if (insists) throw UserError("--kernels=reference runs only on the CPU. Leave --device={} out.", wanted);
    return cpu_platform();
  }

  const std::string libraries = flags.text("nvidia_libraries");
  const Gpus nvidia = allows_device(flags, "gpu") ? find_gpus(libraries) : Gpus();
  if (nvidia.count > 0) {
    for (const std::string& sentence : nvidia.missing) print_notice(sentence);
    if (flags.is_changed("num_gpus") || flags.is_changed("variable_update") || flags.is_changed("job_name"))
      load_nccl(libraries);
    return *nvidia.platform;
  }
  const Gpus intel = allows_device(flags, "xpu") ? find_intel_gpus() : Gpus();
  if (intel.count > 0) return *intel.platform;
  if (insists) {
    throw UserError("--device={}: no GPU can be used. {}", wanted,
                    fmt::join((nvidia.missing.empty() ? intel : nvidia).missing, " "));
  }
  if (nvidia.is_mendable)
    print_notice(fmt::format("using only the CPU, as no GPU can be used. {}", fmt::join(nvidia.missing, " ")));
  return cpu_platform();
}

}  // namespace cnnbench
