#include "backend/ceilings.h"

#include "backend/experiment.h"
#include "backend/tuner.h"

namespace cnnbench {
namespace {

// Of the op's fastest run, as other load can only slow it. Its second input is a constant if it is a weight.
std::optional<double> best_seconds(Backend& backend, const Op& op, const TensorType& first, const TensorType& second) {
  Graph graph;
  const bool has_weights = flops_of(op) > 0;
  graph.store(graph.apply("ceiling", op, {graph.load("a", first), graph.load("b", second, has_weights)}), "result");
  KernelChoices choices = cached_choices(backend);
  tune(graph, backend, choices);
  StoreMap map;
  Program program = compile(graph, backend, choices, map);
  if (Experiment::bytes_for(map, program.workspace_bytes) > backend.available_bytes()) return std::nullopt;
  Experiment experiment(backend, graph, map, backend.allocate(map.bytes() + program.workspace_bytes));
  Experiment::Entrant entrant = experiment.enter(std::move(program));
  for (int run = 0; run < 5; ++run) entrant.time();
  return entrant.seconds;
}

}  // namespace

std::optional<double> measure_peak_flops(Backend& backend, DType dtype) {
  if (const std::optional<double> flops = backend.measure_register_flops(dtype)) return flops;
  constexpr double kLongEnough = 1e-3;
  for (const int64_t side : {512, 2048, 8192}) {
    const TensorType x{dtype, {side, 1, 1, side}};
    const ConvolutionShape shape{{x, 1, 1, Padding::kValid}, side, side, 1, true};
    const std::optional<double> seconds = best_seconds(backend, Convolution{shape}, x, {DType::kF32, {side, side}});
    if (!seconds) break;
    if (*seconds > kLongEnough || side == 8192) return shape.flops() / *seconds;
  }
  return std::nullopt;
}

std::optional<double> measure_bandwidth(Backend& backend) {
  const TensorType array{DType::kF32, {1, 256, 1024, 256}};
  const std::optional<double> seconds = best_seconds(backend, Add{}, array, array);
  return seconds ? std::optional(3 * array.bytes() / *seconds) : std::nullopt;
}

}  // namespace cnnbench
