#include <fmt/ranges.h>

#include "backend/tuning/ceilings.h"
#include "base/file.h"
#include "base/host.h"
#include "base/parallel.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/devices.h"
#include "results/log.h"

namespace cnnbench {
namespace {

std::string format_rate(std::optional<double> rate, std::string_view unit) {
  if (!rate) return "not measured, for lack of memory";
  return *rate < 1e12 ? fmt::format("{:.1f} G{}/s", *rate / 1e9, unit)
                      : fmt::format("{:.2f} T{}/s", *rate / 1e12, unit);
}

void print_ceilings(const Platform& platform, int index) {
  for (const Precision& precision : kPrecisions) {
    if (!platform.traits_of(index).has(precision)) continue;
    const std::unique_ptr<Backend> backend = platform.open({.index = index, .tf32 = precision.is_tf32});
    if (!backend->has_arithmetic_for(precision.dtype)) continue;
    if (precision == kFp32) {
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
  print_ceilings(cpu_platform(), 0);
}

void print_gpus(const std::filesystem::path& libraries) {
  const Gpus gpus = find_gpus(libraries);
  log_field("NVIDIA", count_of(gpus.count, "usable GPU"));
  for (const std::string& sentence : gpus.missing) log_field("", sentence);
  if (gpus.platform != nullptr) {
    std::map<std::string, std::string> versions = gpus.platform->versions();
    log_field("  CUDA", fmt::format("driver {}, runtime {}", versions["cuda_driver"], versions["cuda_runtime"]));
    log_field("  cuDNN", versions["cudnn"]);
    if (gpus.count > 0) {
      const std::string& version = versions["cublaslt"];
      log_field("  cuBLASLt",
                version == "none"
                    ? "missing, so the engines of cuDNN that need it are left out, and attention is very slow"
                    : version);
    }
  }
  log_field("  NCCL", load_nccl(libraries).value_or("missing (no libnccl.so.2); one GPU does not need it"));

  for (int index = 0; index < gpus.count; ++index) {
    std::map<std::string, std::string> facts = gpus.platform->open({index})->facts();
    log_field(fmt::format("GPU {}", index), fmt::format("{}, compute capability {}, {} multiprocessors", facts["gpu"],
                                                        facts["compute_capability"], facts["multiprocessors"]));
    print_ceilings(*gpus.platform, index);
  }
}

void print_intel_gpus() {
  const Gpus gpus = find_intel_gpus();
  log_field("Intel", count_of(gpus.count, "usable GPU tile"));
  for (const std::string& sentence : gpus.missing) log_field("", sentence);
  for (int index = 0; index < gpus.count; ++index) {
    log_field(fmt::format("XPU {}", index), gpus.platform->open({index})->facts().at("gpu"));
    print_ceilings(*gpus.platform, index);
  }
}

}  // namespace

void info_command(Arguments arguments) {
  const Flags flags = parse_flags(arguments);
  flags.allow_only_those_of("info");
  const std::filesystem::path libraries = flags.text("nvidia_libraries");
  if (flags.is_changed("out")) {
    const Gpus gpus = find_gpus(libraries);
    if (gpus.count == 0) throw UserError("--out: there is no GPU to describe. {}", fmt::join(gpus.missing, " "));
    write_file(flags.text("out"), gpus.platform->profile(0));
  }
  set_thread_count(usable_cores());
  log_field("cnnbench", CNNBENCH_VERSION);
  log_field("Host", host_name());
  if (allows_device(flags, "cpu")) print_cpu();
  if (allows_device(flags, "gpu")) print_gpus(libraries);
  if (allows_device(flags, "xpu")) print_intel_gpus();
}

}  // namespace cnnbench
