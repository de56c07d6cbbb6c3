#include "monitor/setup_log.h"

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
  for (const std::string& remark : *config.data->remarks) log_field("", remark);
}

void log_parts(const Config& config) {
  if (config.step.parts == 1) return;
  log_field("Parts",
            fmt::format("each step adds up {} batches of {} on each device", config.step.parts, config.network.batch));
}

void log_frozen(const Plan& plan) {
  int64_t frozen = 0, trained = 0;
  for (const Parameter& parameter : plan.parameters) {
    const int64_t size = TensorType{.shape = parameter.shape}.elements();
    if (parameter.is_trained()) trained += size;
    if (parameter.is_frozen && parameter.role != Parameter::Role::kStatistic) frozen += size;
  }
  if (frozen > 0) log_field("Frozen", fmt::format("{} parameters, and {} are trained", frozen, trained));
}

void log_precision_and_kernels(const Config& config, const Backend& backend) {
  std::map<std::string, std::string> facts = backend.facts();
  const Platform& platform = *config.platform;
  const Precision& precision = config.precision;
  const bool native = backend.has_arithmetic_for(precision.dtype) && platform.has(precision);
  log_field("Precision", native
                             ? std::string(precision.name)
                             : fmt::format("{0} asked for; this CPU has no {0} arithmetic, so it computes in fp32{1}",
                                           precision.name, size_of(precision.dtype) == 2 ? " and stores 16 bits" : ""));
  log_field("Kernels", platform.is_host ? fmt::format("{}, {}, {}", config.kernels, facts["instruction_set"],
                                                      count_of(std::stoi(facts["threads"]), "thread"))
                                        : fmt::format("{}, {}, {} {}", config.kernels, facts["gpu"], platform.library,
                                                      facts[std::string(platform.library_fact)]));
}

void log_int8_layers(const Plan& plan) {
  int64_t layers = 0, int8_layers = 0;
  double flops = 0, int8_flops = 0;
  const Graph& graph = plan.graphs.begin()->second;
  for (const Node& node : graph.nodes()) {
    if (flops_of(node.op) == 0 || graph.is_constant(node.outputs[0])) continue;
    ++layers, flops += flops_of(node.op);
    if (std::holds_alternative<QuantizedConvolution>(node.op)) ++int8_layers, int8_flops += flops_of(node.op);
  }
  if (std::ranges::any_of(graph.nodes(), [](const Node& node) { return std::holds_alternative<Quantize>(node.op); })) {
    log_field("In int8", fmt::format("{} of {}, with {:.1f}% of the multiplications", int8_layers,
                                     count_of(layers, "layer"), 100 * int8_flops / std::max(flops, 1.0)));
  }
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
      ++launches[fmt::format("{:<36} {}", launch.label, launch.kernel.name)];
    }
    const bool trains = phase == Phase::kTraining;
    log_field(trains ? "Step" : "Inference",
              fmt::format("{} launches, {:.2f} GFLOP an image; default kernels, before any tuning:", step.size(),
                          flops / (trains ? config.network.batch : config.inference_batch()) / 1e9));
    for (const auto& [kernel, count] : launches) row(count, kernel);
  }
}

}  // namespace cnnbench
