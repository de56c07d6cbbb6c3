#include <fmt/ranges.h>

#include "backend/ceilings.h"
#include "base/file.h"
#include "base/host.h"
#include "base/parallel.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/devices.h"
#include "results/log.h"
#include "train/self_check.h"

namespace cnnbench {
namespace {

std::string format_rate(std::optional<double> rate, std::string_view unit) {
  if (!rate) return "not measured, for lack of memory";
  return *rate < 1e12 ? fmt::format("{:.1f} G{}/s", *rate / 1e9, unit)
                      : fmt::format("{:.2f} T{}/s", *rate / 1e12, unit);
}

// `open` gives null for a precision that the device does not have.
void print_ceilings(absl::FunctionRef<std::unique_ptr<Backend>(const Precision&)> open) {
  for (const Precision& precision : kPrecisions) {
    const std::unique_ptr<Backend> backend = open(precision);
    if (!backend || !backend->has_arithmetic_for(precision.dtype)) continue;
    if (&precision == kPrecisions) {
      log_field("  Memory", format_bytes(backend->available_bytes()) + " available");
      log_field("  Bandwidth", format_rate(measure_bandwidth(*backend), "B"));
    }
    log_field(fmt::format("  {}", precision.name), format_rate(measure_peak_flops(*backend, precision.dtype), "FLOP"));
  }
}

void print_cpu() {
  std::map<std::string, std::string> facts = make_cpu_backend(KernelSet::kTuned)->facts();
  log_field("CPU", fmt::format("{}, {}, {} threads", facts["cpu"], facts["instruction_set"], facts["threads"]));
  log_field("  Libraries", fmt::format("oneDNN {}, Highway {}", facts["onednn"], facts["highway"]));
  print_ceilings([](const Precision& precision) {
    return precision.name == "tf32" ? nullptr : make_cpu_backend(KernelSet::kTuned);
  });
}

void print_gpus(const std::filesystem::path& libraries) {
  const Gpus gpus = find_gpus(libraries);
  log_field("NVIDIA", fmt::format("{} usable GPU{}", gpus.count, gpus.count == 1 ? "" : "s"));
  for (const std::string& sentence : gpus.missing) log_field("", sentence);
  if (gpus.module != nullptr) {
    std::map<std::string, std::string> versions = gpus.module->versions();
    log_field("  CUDA", fmt::format("driver {}, runtime {}", versions["cuda_driver"], versions["cuda_runtime"]));
    log_field("  cuDNN", versions["cudnn"]);
    if (gpus.count > 0) {
      const std::string& version = versions["cublaslt"];
      log_field("  cuBLASLt",
                version == "none" ? "missing, so the engines of cuDNN that need it are left out" : version);
    }
  }
  log_field("  NCCL", nccl_version(libraries).value_or("missing (no libnccl.so.2); one GPU does not need it"));

  for (int index = 0; index < gpus.count; ++index) {
    std::map<std::string, std::string> facts = gpus.module->open({index})->facts();
    log_field(fmt::format("GPU {}", index), fmt::format("{}, compute capability {}, {} multiprocessors", facts["gpu"],
                                                        facts["compute_capability"], facts["multiprocessors"]));
    print_ceilings([&](const Precision& precision) {
      return gpus.module->open({.index = index, .tf32 = precision.name == "tf32"});
    });
  }
}

void print_intel_gpus() {
  const Gpus gpus = find_intel_gpus();
  log_field("Intel", count_of(gpus.count, "usable GPU tile"));
  for (const std::string& sentence : gpus.missing) log_field("", sentence);
  for (int index = 0; index < gpus.count; ++index) {
    log_field(fmt::format("XPU {}", index), gpus.module->open({index})->facts().at("gpu"));
    print_ceilings(
        [&](const Precision& precision) { return precision.name == "tf32" ? nullptr : gpus.module->open({index}); });
  }
}

}  // namespace

void info_command(Arguments arguments) {
  const Flags flags = parse_flags(arguments);
  flags.allow_only("info", {"device", "nvidia_libraries", "out"});
  const std::filesystem::path libraries = flags.find<std::string>("nvidia_libraries").value_or("");
  if (flags.is_changed("out")) {
    const Gpus gpus = find_gpus(libraries);
    if (gpus.count == 0) throw UserError("--out: there is no GPU to describe. {}", fmt::join(gpus.missing, " "));
    write_file(flags.get<std::string>("out"), gpus.module->profile(0));
  }
  set_thread_count(usable_cores());
  log_field("cnnbench", CNNBENCH_VERSION);
  log_field("Host", host_name());
  if (allows_device(flags, "cpu")) print_cpu();
  if (allows_device(flags, "gpu")) print_gpus(libraries);
  if (allows_device(flags, "xpu")) print_intel_gpus();
}

}  // namespace cnnbench
