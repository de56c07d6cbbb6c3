#include "backend/cuda/engines.h"

#include <algorithm>
#include <deque>
#include <numeric>
#include <utility>

#include <fmt/format.h>

namespace cnnbench::cuda {
namespace {

constexpr size_t kEnginesTried = 10;

// The usable engines for a graph, which are found on demand.
class EngineList {
 public:
  EngineList(const Library& library, std::function<Operations()> describe)
      : library_(library), describe_(std::move(describe)) {}

  const Engine* at(size_t rank) {
    if (!graph_) start();
    while (engines_.size() <= rank) {
      // An engine that keeps partial sums in 16 bits is the last resort. But a picture's sums are short, and there such
      // an engine is cuDNN's first choice. So it races against the default.
      const bool is_raced = reads_pictures_ && engines_.size() == 1 && !rounding_.empty();
      if (!is_raced && exact_.empty() && !std::exchange(has_fallen_back_, true)) ask(CUDNN_HEUR_MODE_FALLBACK);
      std::deque<Guess>& guesses = is_raced || (exact_.empty() && engines_.empty()) ? rounding_ : exact_;
      if (guesses.empty()) return nullptr;
      if (std::optional<Engine> engine = plan(guesses.front())) engines_.push_back(std::move(*engine));
      guesses.pop_front();
    }
    return &engines_[rank];
  }

 private:
  struct Guess {
    Descriptor configuration;
    int64_t engine;
    bool rounds_sums;
  };

  void start() {
    const Operations operations = describe_();
    const DType dtype = operations.packing().dtype;
    avoids_tensor_cores_ = dtype == DType::kF32 && !library_.tf32;
    reads_pictures_ = operations.is_forward() && operations.packing().shape.inputs < 4;
    // This is enough to hold the operands in another layout. An engine that needs more is not worth the smaller batch.
    most_workspace_ = int64_t{64} << 20;
    for (const Shape& shape : {operations.input_shape(), operations.filter_shape(), operations.output_shape()})
      most_workspace_ += 3 * TensorType{dtype, shape}.bytes();

    graph_ = Descriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
                 .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations.list())
                 .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, library_.handle);
    has_fallen_back_ = !graph_->try_finalize();
    if (!has_fallen_back_) ask(CUDNN_HEUR_MODE_A);
  }

  void ask(cudnnBackendHeurMode_t mode) {
    Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): start() has set it.
    heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph_.value()).set(CUDNN_ATTR_ENGINEHEUR_MODE, mode);
    if (!heuristic.try_finalize()) return;
    for (const Descriptor& configuration :
         heuristic.get_descriptors(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)) {
      if (std::optional<Guess> guess = judge(configuration))
        (guess->rounds_sums ? rounding_ : exact_).push_back(std::move(*guess));
    }
  }

  // Rejects engines that are not deterministic, that round their inputs to a lower precision than requested, that need
  // NVRTC, or that need cuBLASLt on a host without it.
  std::optional<Guess> judge(const Descriptor& configuration) const {
    const Descriptor engine =
        configuration.get_descriptors(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
    const auto numerics =
        engine.get<cudnnBackendNumericalNote_t>(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
    const auto behaviour =
        engine.get<cudnnBackendBehaviorNote_t>(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
    const auto has = [](const auto& notes, auto note) { return std::ranges::count(notes, note) > 0; };
    if (has(numerics, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) ||
        has(numerics, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) ||
        (has(numerics, CUDNN_NUMERICAL_NOTE_TENSOR_CORE) && avoids_tensor_cores_) ||
        has(behaviour, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) ||
        (has(behaviour, CUDNN_BEHAVIOR_NOTE_CUBLASLT_DEPENDENCY) && !library_.has_cublaslt))
      return std::nullopt;
    return Guess{configuration, engine.get_number(CUDNN_ATTR_ENGINE_GLOBAL_INDEX),
                 has(numerics, CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION)};
  }

  std::optional<Engine> plan(const Guess& guess) const {
    Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, guess.configuration)
        .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, library_.handle);
    if (!plan.try_finalize()) return std::nullopt;
    const int64_t workspace = plan.get_number(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
    if (workspace > most_workspace_) return std::nullopt;
    return Engine{fmt::format("cuDNN engine {}", guess.engine), workspace, plan};
  }

  Library library_;
  std::function<Operations()> describe_;
  std::optional<Descriptor> graph_;
  bool avoids_tensor_cores_ = false;
  int64_t most_workspace_ = 0;
  bool has_fallen_back_ = false;
  bool reads_pictures_ = false;
  std::deque<Guess> exact_, rounding_;  // These are not planned yet.
  std::vector<Engine> engines_;
};

}  // namespace

Task Engine::bind(const std::vector<void*>& addresses, void* workspace) const {
  std::vector<int64_t> ids(addresses.size());
  std::iota(ids.begin(), ids.end(), 1);
  const Descriptor pack = Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
                              .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
                              .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, addresses)
                              .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, workspace)
                              .finalize();
  return [plan = plan, pack](Stream& stream) {
    const cudnnStatus_t status = cudnnBackendExecute(CudaStream::of(stream).cudnn(), plan.handle(), pack.handle());
    if (status != CUDNN_STATUS_SUCCESS && status != CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED)
      throw KernelRefused(describe(status));
    check(status, "cudnnBackendExecute");
  };
}

std::vector<Candidate> candidates_by_engine(const Library& library, const std::string& name,
                                            std::function<Operations()> describe,
                                            const std::function<Kernel(const Engine&)>& make_kernel) {
  const auto engines = std::make_shared<EngineList>(library, std::move(describe));
  std::vector<Candidate> candidates;
  candidates.reserve(kEnginesTried);
  for (size_t rank = 0; rank < kEnginesTried; ++rank) {
    const auto make = [=]() -> std::optional<Kernel> {
      const Engine* engine = engines->at(rank);
      return engine == nullptr ? std::nullopt : std::optional(make_kernel(*engine));
    };
    candidates.push_back({.name = fmt::format("{} #{}", name, rank + 1), .make = make, .is_rank = true});
  }
  return candidates;
}

}  // namespace cnnbench::cuda
