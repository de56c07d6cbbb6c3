#include "backend/tuning/ceilings.h"

#include "backend/tuning/experiment.h"
#include "backend/tuning/tuner.h"

namespace cnnbench {
namespace {

// Returns the time of the op's fastest run, as other load can only slow it. Its second input is a constant if it is a
// weight.
std::optional<double> best_seconds(Backend& backend, const Op& op, const TensorType& first, const TensorType& second,
                                   Buffer memory = nullptr) {
  Graph graph;
  const bool has_weights = flops_of(op) > 0;
  graph.store(graph.apply("ceiling", op, {graph.load("a", first), graph.load("b", second, has_weights)}), "result");
  KernelChoices choices = cached_choices(backend);
  if (!memory) tune(graph, backend, choices);
  StoreMap map;
  Program program = compile(graph, backend, choices, map);
  if (!memory) {
    if (Experiment::bytes_for(map, program.workspace_bytes) > backend.available_bytes()) return std::nullopt;
    memory = backend.allocate(map.bytes() + program.workspace_bytes);
  }
  Experiment experiment(backend, graph, map, memory);
  Experiment::TimedProgram timed = experiment.enter(std::move(program));
  for (int run = 0; run < 5; ++run) timed.time();
  return timed.seconds;
}

constexpr int64_t kArrayMebibytes = kBytesForBandwidth / 3 >> 20;

std::optional<double> bandwidth_of_sum(Backend& backend, int64_t array_mebibytes, const Buffer& memory) {
  const TensorType array{DType::kF32, {1, array_mebibytes, 1024, 256}};
  const std::optional<double> seconds = best_seconds(backend, Add{}, array, array, memory);
  return seconds ? std::optional(3 * array.bytes() / *seconds) : std::nullopt;
}

}  // namespace

std::optional<double> measure_peak_flops(Backend& backend, DType dtype) {
  if (const std::optional<double> flops = backend.measure_register_flops(dtype)) return flops;
  if (dtype == DType::kU8) return std::nullopt;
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
  return bandwidth_of_sum(backend, kArrayMebibytes, nullptr);
}

std::optional<double> measure_bandwidth_in(Backend& backend, const Buffer& memory, int64_t bytes) {
  const int64_t mebibytes = std::min((bytes >> 20) / 4, kArrayMebibytes);  // Three arrays, and room to spare.
  return mebibytes >= kArrayMebibytes / 8 ? bandwidth_of_sum(backend, mebibytes, memory) : std::nullopt;
}

}  // namespace cnnbench
