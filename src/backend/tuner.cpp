#include "backend/tuner.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include <absl/strings/str_split.h>
#include <fmt/ranges.h>

#include "backend/executor.h"
#include "base/error.h"
#include "base/file.h"
#include "base/random.h"
#include "base/stopwatch.h"

namespace cnnbench {
namespace {

constexpr int64_t kChunk = 65521;  // Elements copied at a time. A prime, so repeats line up with no row or tile.

constexpr double kHopeless = 1.4;  // A candidate this many times slower than the best gets no further rounds.
constexpr int kLeastRounds = 3;
constexpr int kMostRounds = 20;
constexpr double kSecondsForRounds = 0.05;

std::filesystem::path cache_file(const Backend& backend) {
  return cache_path("kernels", fmt::to_string(backend.facts()));
}

std::string input_name(size_t index) { return fmt::format("input{}", index); }
std::string output_name(size_t index) { return fmt::format("output{}", index); }

Graph graph_of(const Region& region) {
  Graph graph;
  Values inputs;
  inputs.reserve(region.inputs.size());
  for (int i = 0; i < std::ssize(region.inputs); ++i) {
    inputs.push_back(graph.load(input_name(i), region.inputs[i], std::ranges::count(region.constants, i) > 0));
  }
  const Values outputs = graph.add("tuner", region.op, inputs);
  for (size_t i = 0; i < outputs.size(); ++i) graph.store(outputs[i], output_name(i));
  return graph;
}

// Fills a tensor with next_value(), which is asked for one chunk.
void fill(Store& store, const std::string& name, const std::function<double()>& next_value) {
  const TensorType& type = store.map().at(name).type;
  const int64_t size = size_of(type.dtype);
  std::vector<std::byte> chunk(std::min(kChunk, type.elements()) * size);
  for (int64_t i = 0; i * size < std::ssize(chunk); ++i) store_element(type.dtype, chunk.data(), i, next_value());
  for (int64_t first = 0; first < type.elements(); first += kChunk) {
    store.write(name, std::span(chunk).first(std::min(kChunk, type.elements() - first) * size), first);
  }
}

// A result in a sixteenth of its size, so that tuning needs little more memory than running. Each sum gives its
// elements different weights, so one that is wrong or out of place shows.
struct Digest {
  std::vector<float> sums;
  float largest = 0;  // Of the elements.
};

Digest digest_of(const Store& store, const std::string& name) {
  constexpr size_t kRun = 16;
  const TensorType& type = store.map().at(name).type;
  std::vector<std::byte> bytes(kChunk * size_of(type.dtype));
  std::vector<float> values;
  Digest digest;
  for (int64_t first = 0; first < type.elements(); first += kChunk) {
    values.resize(std::min(kChunk, type.elements() - first));
    store.read(name, std::span(bytes).first(values.size() * size_of(type.dtype)), first);
    load_elements(type.dtype, bytes.data(), values);
    values.resize(round_up(values.size(), kRun));
    for (size_t start = 0; start < values.size(); start += kRun) {
      float sum = 0;
      float largest = digest.largest;
#pragma omp simd reduction(+ : sum) reduction(max : largest)
      for (int i = 0; i < int{kRun}; ++i) {
        const float size = std::abs(values[start + i]);
        sum += values[start + i] * (0.5F + 0.5F * i / kRun);
        largest = size > largest ? size : largest;
      }
      digest.sums.push_back(sum);
      digest.largest = largest;
    }
  }
  return digest;
}

// Whether no sum is further off than a share of the largest element. Another order of additions stays well within it.
bool agree(const Digest& expected, const Digest& actual, double share) {
  return std::ranges::equal(expected.sums, actual.sums,
                            [&](float a, float b) { return std::abs(a - b) <= share * expected.largest; });
}

struct Entrant {
  std::string name;
  Executor executor;
  double seconds = std::numeric_limits<double>::infinity();

  void time() {
    executor.prepare();
    const Stopwatch stopwatch;
    executor.run();
    seconds = std::min(seconds, stopwatch.seconds());
  }
};

// Entrants take turns, so that a noisy moment does not decide the race.
std::string race(std::vector<Entrant>& entrants) {
  const Stopwatch stopwatch;
  const auto best = [&]() -> const Entrant& { return *std::ranges::min_element(entrants, {}, &Entrant::seconds); };
  for (int round = 1; round < kLeastRounds || (round < kMostRounds && stopwatch.seconds() < kSecondsForRounds);
       ++round) {
    const double limit = kHopeless * best().seconds;
    // A first run also pays for cold code, which is all there is to a small one.
    const bool is_telling = round > 1 || limit > kSecondsForRounds / kMostRounds;
    if (is_telling) std::erase_if(entrants, [&](const Entrant& entrant) { return entrant.seconds > limit; });
    if (entrants.size() == 1) break;
    for (Entrant& entrant : entrants) entrant.time();
  }
  return best().name;
}

// Leaves out the candidates that would not fit in memory.
std::string fastest(const Region& region, Backend& backend, std::vector<std::string> names) {
  const Graph graph = graph_of(region);
  const int64_t available = backend.available_bytes();
  StoreMap map;
  std::vector<Program> programs;
  int64_t workspace_bytes = 0;
  for (std::string& name : std::exchange(names, {})) {
    Program program = compile(graph, backend, {{key_of(region), name}}, map);
    if (!names.empty() && map.bytes() + map.bytes() / 4 + program.workspace_bytes > available) continue;
    workspace_bytes = std::max(workspace_bytes, program.workspace_bytes);
    programs.push_back(std::move(program));
    names.push_back(std::move(name));
  }
  if (names.size() == 1) return names[0];

  Store store(backend, map);
  const Buffer workspace = backend.allocate(workspace_bytes);
  Random random(1);
  for (size_t i = 0; i < region.inputs.size(); ++i) fill(store, input_name(i), [&] { return random.uniform(-1, 1); });

  const double tolerance = size_of(region.inputs[0].dtype) == 2 ? 2e-2 : 1e-3;
  std::vector<Digest> expected;
  std::vector<Entrant> entrants;
  for (size_t k = 0; k < names.size(); ++k) {
    // What a candidate fails to write must not pass as the right value that the one before it left there.
    for (size_t i = 0; i < region.outputs.size(); ++i) fill(store, output_name(i), [] { return NAN; });
    Entrant entrant{names[k], Executor(backend, std::move(programs[k]), store, workspace)};
    entrant.time();
    bool right = true;
    for (size_t i = 0; i < region.outputs.size(); ++i) {
      if (k == 0) {
        expected.push_back(digest_of(store, output_name(i)));
      } else {
        right = right && agree(expected[i], digest_of(store, output_name(i)), tolerance);
      }
    }
    if (right) {
      entrants.push_back(std::move(entrant));
    } else {
      print_notice(fmt::format("not using the kernel '{}', which disagrees with '{}' on {}.", names[k], names[0],
                               key_of(region)));
    }
  }
  return race(entrants);
}

}  // namespace

// The cache has a line for each region: its key, a tab and the candidate's name.
KernelChoices cached_choices(const Backend& backend) {
  const std::string text = read_cache(cache_file(backend)).value_or("");
  KernelChoices choices;
  for (const std::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    choices.insert(std::pair<std::string, std::string>(absl::StrSplit(line, '\t')));
  }
  return choices;
}

int tune(const Graph& graph, Backend& backend, KernelChoices& choices) {
  KernelChoices found;
  for (const Node& node : graph.nodes()) {
    const Region region = region_of(graph, node);
    const std::vector<Candidate> candidates = backend.candidates(region);
    const std::string key = key_of(region);
    if (candidates.size() < 2 || choices.contains(key)) continue;
    std::vector<std::string> names;
    for (const Candidate& candidate : candidates) {
      if (candidate.make()) names.push_back(candidate.name);
    }
    choices[key] = found[key] = fastest(region, backend, std::move(names));
  }

  const int tuned = found.size();
  if (tuned > 0) {
    found.merge(cached_choices(backend));  // Read again, as another run may have added to it meanwhile.
    std::string text;
    for (const auto& [key, name] : found) text += fmt::format("{}\t{}\n", key, name);
    write_cache(cache_file(backend), text);
  }
  return tuned;
}

}  // namespace cnnbench
