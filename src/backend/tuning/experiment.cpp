#include "backend/tuning/experiment.h"

#include <algorithm>
#include <cmath>

#include "base/parallel.h"
#include "base/random.h"
#include "base/stopwatch.h"

namespace cnnbench {
namespace {

// Fills a tensor with a repeating pattern. It calls next_value() once for each element of the pattern.
void fill_repeating(Store& store, const std::string& name, const std::function<double()>& next_value) {
  constexpr int64_t kPeriod = 65521;  // A prime, so repeats line up with no row or tile.
  const TensorType& type = store.map().at(name).type;
  const int64_t size = size_of(type.dtype);
  std::vector<std::byte> period(std::min(kPeriod, type.elements()) * size);
  for (int64_t i = 0; i * size < std::ssize(period); ++i) store_element(type.dtype, period.data(), i, next_value());
  store.fill(name, period);
}

// The values are small, so that no sum overflows fp16. They lie on a coarse grid, so that every type holds them exactly
// and few fall at a ReLU's threshold, where rounding decides. A vector is positive, as it may be a variance.
// Bytes take their whole range, and int8 weights the range in which any four are narrow.
void fill_with_noise(Store& store, const std::string& name, Random random) {
  const TensorType& type = store.map().at(name).type;
  if (type.dtype == DType::kU8) return fill_repeating(store, name, [&] { return random.below(256); });
  if (type.dtype == DType::kI8) return fill_repeating(store, name, [&] { return random.below(65) - 32.0; });
  const bool is_vector = type.shape.size() == 1;
  fill_repeating(store, name, [&] { return (random.below(64) + 0.5) / (is_vector || random.below(2) ? 256 : -256); });
}

Experiment::Digest digest_of(const Store& store, const std::string& name) {
  constexpr int kRun = 16;
  constexpr int64_t kPiece = 1 << 20;
  const TensorType& type = store.map().at(name).type;
  const int64_t size = size_of(type.dtype);
  Experiment::Digest digest{std::vector<float>(divide_up(type.elements(), kRun))};
  std::vector<float> largest(thread_count());
  std::vector<std::byte> bytes;
  std::vector<float> values;
  for (int64_t first = 0; first < type.elements(); first += kPiece) {
    const int64_t count = std::min(kPiece, type.elements() - first);
    bytes.resize(count * size);
    store.read(name, std::span(bytes), first);
    bytes.resize(round_up(count, kRun) * size);
    values.resize(round_up(count, kRun));
    parallel_for(divide_up(count, kRun), [&](Part runs) {
      load_elements(type.dtype, bytes.data() + runs.begin * kRun * size,
                    std::span(values).subspan(runs.begin * kRun, (runs.end - runs.begin) * kRun));
      float most = largest[runs.index];
      for (int64_t run = runs.begin; run < runs.end; ++run) {
        float sum = 0;
#pragma omp simd reduction(+ : sum) reduction(max : most)
        for (int i = 0; i < kRun; ++i) {
          const float value = values[run * kRun + i];
          sum += value * (0.5F + 0.5F * i / kRun);
          most = std::abs(value) > most ? std::abs(value) : most;
        }
        digest.sums[first / kRun + run] = sum;
      }
      largest[runs.index] = most;
    });
  }
  digest.largest = std::ranges::max(largest);
  return digest;
}

}  // namespace

Graph excerpt(const Graph& graph, const std::vector<Node>& nodes, const std::vector<Node>& like,
              const Values& results) {
  Graph part;
  std::map<Value, Value> moved;
  for (const Value input : inputs_of(like)) {
    moved[input] = part.load("input" + std::to_string(input.id), graph.type(input), graph.is_constant(input));
  }
  for (const Node& node : nodes) {
    Values inputs = node.inputs;
    for (Value& input : inputs) input = moved.at(input);
    const Values outputs = part.add(node.layer, node.op, inputs);
    for (size_t i = 0; i < outputs.size(); ++i) moved[node.outputs[i]] = outputs[i];
  }
  for (const Value result : results) part.store(moved.at(result), "result" + std::to_string(result.id));
  return part;
}

Experiment::Experiment(Backend& backend, const Graph& graph, const StoreMap& map, const Buffer& memory)
    : backend_(&backend), store_(backend, map, memory), workspace_(memory, memory.get() + map.bytes()) {
  uint64_t number = 0;
  for (const Value input : inputs_of(graph.nodes())) {
    fill_with_noise(store_, graph.name(input), Random(++number));
    if (size_of(graph.type(input).dtype) == 2) tolerance_ = 2e-2;
  }
  for (const Node& node : graph.nodes()) {
    for (const Value output : node.outputs) {
      if (graph.is_stored(output)) results_.push_back(graph.name(output));
      if (graph.type(output).dtype == DType::kU8) tolerance_ = 2e-2;  // A sum may round to the next level.
    }
  }
}

void Experiment::TimedProgram::time() {
  executor.prepare();
  const Stopwatch stopwatch;
  executor.run();
  seconds = std::min(seconds, stopwatch.seconds());
}

Experiment::TimedProgram Experiment::enter(Program program) {
  TimedProgram timed{Executor(*backend_, std::move(program), store_, workspace_)};
  if (backend_->can_record()) {  // The first run loads code, so it differs from a replayed step.
    timed.executor.prepare();
    timed.executor.run();
  }
  return timed;
}

void Experiment::run_afresh(TimedProgram& timed) {
  // The results start as NaN, so that a program that fails to write one cannot pass with the previous program's value.
  for (const std::string& name : results_) {
    const bool is_bytes = store_.map().at(name).type.dtype == DType::kU8;
    fill_repeating(store_, name, [&] { return is_bytes ? 77 : NAN; });
  }
  timed.time();
}

std::vector<Experiment::Digest> Experiment::results() const {
  std::vector<Digest> digests;
  digests.reserve(results_.size());
  for (const std::string& name : results_) digests.push_back(digest_of(store_, name));
  return digests;
}

bool Experiment::agree(const std::vector<Digest>& expected, const std::vector<Digest>& actual) const {
  return std::ranges::equal(expected, actual, [&](const Digest& want, const Digest& got) {
    return std::ranges::equal(want.sums, got.sums,
                              [&](float a, float b) { return std::abs(a - b) <= tolerance_ * want.largest; });
  });
}

}  // namespace cnnbench
