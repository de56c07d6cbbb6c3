#include "backend/cuda/cuda_backend.h"

#include <algorithm>

#include "backend/candidates.h"
#include "backend/cuda/attention.h"
#include "backend/cuda/convolution.h"
#include "backend/cuda/nccl.h"
#include "backend/cuda/transfers.h"

namespace cnnbench::cuda {
namespace {

constexpr int kFork = -1;  // An event that belongs to no launch.
constexpr int kJoin = -2;

void copy_now(void* to, const void* from, int64_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  if (bytes == 0) return;
  check(cudaMemcpyAsync(to, from, bytes, kind, stream), "cudaMemcpyAsync");
  check(cudaStreamSynchronize(stream), "a copy");
}

int64_t free_bytes() {
  size_t free = 0;
  size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
  return free;
}

template <class O>
bool is_supported(const O& op, const OpSignature& signature) {
  if constexpr (requires { supports(op, signature); }) return supports(op, signature);
  return true;
}

template <class O>
Candidate own_candidate(const O& op, const OpSignature& signature) {
  Kernel kernel{.name = "CUDA", .lane = std::is_same_v<O, UpdateMovingStatistics> ? Lane::kSide : Lane::kMain};
  if constexpr (requires { scratch_bytes(op, signature); }) kernel.scratch_bytes = scratch_bytes(op, signature);
  kernel.extra_bytes = scratch_traffic(kernel.scratch_bytes);
  if constexpr (requires { repeated_bytes(op, signature); }) kernel.extra_bytes += repeated_bytes(op, signature);
  kernel.bind = [signature](const Operands& io) -> Task {
    return [signature, io](Stream& stream) { run(signature.as<O>(), {signature, io, stream}); };
  };
  return candidate_of(kernel);
}

// Returns the library's first choice on the main lane, so that no other work overlaps it.
Candidate stock_candidate(const Candidate& first) {
  return {first.name, [make = first.make] {
            std::optional<Kernel> kernel = make();
            if (kernel) kernel->lane = Lane::kMain;
            return kernel;
          }};
}

class CudaBackend : public Backend {
 public:
  explicit CudaBackend(const DeviceOptions& options) : options_(options) {}

  std::map<std::string, std::string> facts() const override {
    const cudaDeviceProp properties = properties_of(options_.index);
    std::map<std::string, std::string> facts = library_versions();
    facts.insert({{"cnnbench", CNNBENCH_VERSION},
                  {"gpu", properties.name},
                  {"compute_capability", fmt::format("{}.{}", properties.major, properties.minor)},
                  {"multiprocessors", std::to_string(properties.multiProcessorCount)},
                  {"fp32_convolutions", options_.tf32 ? "tf32" : "fp32"}});
    return facts;
  }

  bool has_arithmetic_for(DType /*dtype*/) const override { return true; }
  bool wants_fusion() const override { return options_.kernels == KernelSet::kTuned; }
  bool wants_split_norms() const override { return wants_fusion(); }

  std::vector<Candidate> candidates(const OpSignature& signature) const override {
    return std::visit(
        [&]<class O>(const O& op) -> std::vector<Candidate> {
          // Only a rewrite makes this form.
          if constexpr (requires { op.defers; }) {
            if (op.defers) return {};
          }
          constexpr bool kIsOwn = requires { run(op, std::declval<Call>()); };
          constexpr bool kIsInLibrary = requires { candidates_for(op, signature, library_); };
          static_assert(
              kIsOwn || kIsInLibrary || kNeedsNoKernel<O> || requires { O::kIsOptional; } ||
                  requires { &O::decompose; },
              "an op needs a kernel, or a rule that decomposes it");
          if constexpr (kIsOwn) {
            if (is_supported(op, signature)) return {own_candidate(op, signature)};
          }
          if constexpr (kIsInLibrary) {
            const auto [known, is_new] = library_candidates_.try_emplace(key_of(signature));
            std::vector<Candidate>& all = known->second;
            if (is_new) all = candidates_for(op, signature, library_);
            return wants_fusion() || all.empty() ? all : std::vector{stock_candidate(all[0])};
          }
          return {};
        },
        signature.op);
  }

  int64_t available_bytes() const override { return free_bytes(); }
  // An allowance for the code of cuDNN's engines, which is loaded as they first run, and for the recorded steps.
  int64_t overhead_bytes() const override { return int64_t{512} << 20; }
  // CUDA reports memory only for the whole GPU, so this is the largest drop in its free memory.
  int64_t peak_bytes() const override { return free_at_start_ - std::min(least_free_, free_bytes()); }

  Buffer allocate(int64_t bytes) override {
    Buffer buffer = allocate_on_device(bytes);
    check(cudaMemsetAsync(buffer.get(), 0, bytes, main_.handle()), "cudaMemsetAsync");
    main_.synchronize();
    least_free_ = std::min(least_free_, free_bytes());
    return buffer;
  }
  void upload(void* device, const void* host, int64_t bytes) override {
    copy_now(device, host, bytes, cudaMemcpyHostToDevice, main_.handle());
  }
  void download(void* host, const void* device, int64_t bytes) override {
    copy_now(host, device, bytes, cudaMemcpyDeviceToHost, main_.handle());
  }
  void copy(void* to, const void* from, int64_t bytes) override {
    copy_now(to, from, bytes, cudaMemcpyDeviceToDevice, main_.handle());
  }
  std::unique_ptr<Staging> make_staging(int64_t bytes) override {
    return make_pinned_staging(options_.index, bytes, main_.handle());
  }
  std::unique_ptr<Mailbox> make_mailbox(int64_t bytes) override { return make_pinned_mailbox(bytes, main_.handle()); }
  // A host callback would stall the stream until the host has run it.
  Task note_time(void* device) override { return std::bind_front(write_time, static_cast<double*>(device)); }

  bool is_host() const override { return false; }
  CollectiveLibrary collective_library() const override {
    return has_nccl() ? CollectiveLibrary::kLoaded : CollectiveLibrary::kMissing;
  }
  std::unique_ptr<Collective> make_collective(const Membership& membership) override { return make_nccl(membership); }

  Stream& stream(Lane lane) override { return lane == Lane::kMain ? main_ : lane == Lane::kSide ? side_ : transfer_; }
  bool can_record() const override { return true; }

  Work record(const Work& work) override {
    cudaGraphExec_t ready = nullptr;
    check(cudaGraphInstantiateWithFlags(&ready, capture(work).get(), cudaGraphInstantiateFlagUseNodePriority),
          "cudaGraphInstantiate");
    const Owned<cudaGraphExec_t> graph = own(ready, cudaGraphExecDestroy);
    // Otherwise the first replay would pay for the upload.
    check(cudaGraphUpload(ready, main_.handle()), "cudaGraphUpload");
    main_.synchronize();
    return [graph, stream = main_.handle()] { check(cudaGraphLaunch(graph.get(), stream), "cudaGraphLaunch"); };
  }

 private:
  // The capture is thread-local, so that the loader's thread can keep uploading pictures.
  Owned<cudaGraph_t> capture(const Work& work) {
    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(main_.handle(), cudaStreamCaptureModeThreadLocal), "cudaStreamBeginCapture");
    try {
      main_.signal(kFork);
      for (CudaStream* other : {&side_, &transfer_}) other->wait(kFork);
      work();
      for (CudaStream* other : {&side_, &transfer_}) {
        other->signal(kJoin);
        main_.wait(kJoin);
      }
    } catch (...) {
      if (cudaStreamEndCapture(main_.handle(), &graph) == cudaSuccess) own(graph, cudaGraphDestroy);
      cudaGetLastError();
      throw;
    }
    check(cudaStreamEndCapture(main_.handle(), &graph), "cudaStreamEndCapture");
    return own(graph, cudaGraphDestroy);
  }

  DeviceOptions options_;
  int64_t free_at_start_ = free_bytes();
  int64_t least_free_ = free_at_start_;
  CudaStream::Events events_;
  CudaStream main_{events_, true};
  CudaStream side_{events_, false};
  CudaStream transfer_{events_, true};
  Library library_{main_.cudnn(), options_.tf32, cublaslt_version().has_value(), open_cublaslt(),
                   static_cast<int>(properties_of(options_.index).sharedMemPerBlockOptin)};
  mutable std::map<std::string, std::vector<Candidate>> library_candidates_;  // These cache cuDNN's answers.
};

}  // namespace

std::map<std::string, std::string> library_versions() {
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "cudaDriverGetVersion");
  const auto cuda = [](int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); };
  const size_t cudnn = cudnnGetVersion();
  return {{"cuda_driver", driver == 0 ? "none" : cuda(driver)},
          {"cuda_runtime", cuda(CUDART_VERSION)},
          {"cublaslt", cublaslt_version().value_or("none")},
          {"cudnn", fmt::format("{}.{}.{}", cudnn / 10000, cudnn / 100 % 100, cudnn % 100)}};
}

std::unique_ptr<Backend> make_backend(const DeviceOptions& options) {
  check(cudaSetDevice(options.index), "cudaSetDevice");
  return std::make_unique<CudaBackend>(options);
}

}  // namespace cnnbench::cuda
