#include "train/setup_log.h"

#include <fmt/ranges.h>

#include "base/text.h"

namespace cnnbench {

void log_data(const Config& config, const Source* training, const Source* validation) {
  if (!config.data) return;
  constexpr size_t kNamesShown = 5;
  std::string text;
  if (training != nullptr) text += fmt::format("{} examples for training, ", training->size());
  if (validation != nullptr) text += fmt::format("{} examples for evaluation, ", validation->size());
  text += fmt::format("{} classes", config.network.classes);
  if (const std::span names(config.data->class_names); !names.empty()) {
    text += fmt::format(": {:?}{}", fmt::join(names.first(std::min(names.size(), kNamesShown)), ", "),
                        names.size() > kNamesShown ? ", ..." : "");
  }
  log_field("Data", text);
}

void log_precision_and_kernels(const Config& config, const Backend& backend) {
  std::map<std::string, std::string> facts = backend.facts();
  if (config.gpus != nullptr) {
    log_field("Precision", config.precision_name);
    const std::string library = config.gpus->is_nvidia() ? "cuDNN " + facts["cudnn"] : "oneDNN " + facts["onednn"];
    return log_field("Kernels", fmt::format("{}, {}, {}", config.kernels_name, facts["gpu"], library));
  }
  const bool native = backend.has_arithmetic_for(config.network.dtype) && config.precision_name != "tf32";
  log_field("Precision",
            native
                ? config.precision_name
                : fmt::format("{0} asked for; this CPU has no {0} arithmetic, so it computes in fp32{1}",
                              config.precision_name, size_of(config.network.dtype) == 2 ? " and stores 16 bits" : ""));
  log_field("Kernels", fmt::format("{}, {}, {} thread{}", config.kernels_name, facts["instruction_set"],
                                   config.threads.compute, config.threads.compute == 1 ? "" : "s"));
}

void log_memory(const Plan& plan, int64_t available) {
  log_field("Memory",
            fmt::format("{} planned, {} available", format_bytes(plan.total_bytes()), format_bytes(available)));
}

void log_plan(const Config& config, const Plan& plan) {
  const auto row = [](const auto& amount, std::string_view what) {
    log_field("", fmt::format("{:>10}  {}", amount, what));
  };
  row(format_bytes(plan.workspace_bytes()), "activations and scratch space");
  row(format_bytes(plan.store.bytes()), "weights, gradients, optimizer state and the batch");
  row(format_bytes(plan.input_bytes), "input buffers");
  row(format_bytes(plan.overhead_bytes), "the program");

  for (const auto& [phase, program] : plan.programs) {
    const std::span<const Launch> step = std::span(program.launches).subspan(program.prologue);
    double flops = 0;
    std::map<std::string, int> launches;
    for (const Launch& launch : step) {
      flops += launch.flops;
      ++launches[fmt::format("{:<36} {}", launch.op_type, launch.kernel.name)];
    }
    const bool trains = phase == Phase::kTraining;
    log_field(trains ? "Step" : "Inference",
              fmt::format("{} launches, {:.2f} GFLOP an image; default kernels, before any tuning:", step.size(),
                          flops / (trains ? config.network.batch : config.inference_batch()) / 1e9));
    for (const auto& [kernel, count] : launches) row(count, kernel);
  }
}

}  // namespace cnnbench
