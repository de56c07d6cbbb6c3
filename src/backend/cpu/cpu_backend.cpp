#include <algorithm>

#include <hwy/targets.h>
#include <sys/mman.h>

#include "backend/cpu/attention.h"
#include "backend/cpu/conv/candidates.h"
#include "backend/cpu/conv/engine.h"
#include "backend/cpu/int8/candidates.h"
#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/streams.h"
#include "backend/onednn/onednn.h"
#include "backend/platform.h"
#include "backend/reference/reference.h"
#include "base/cores.h"
#include "base/error.h"
#include "base/host.h"
#include "base/parallel.h"
#include "base/text.h"

namespace cnnbench {
namespace {

// oneDNN's int8 comes first for the same reason as its other convolutions do. It does not take every shape, so ours
// also serve --kernels=library.
std::vector<Candidate> own_candidates(const OpSignature& signature) {
  if (signature.is<QuantizedConvolution>()) {
    std::vector<Candidate> all = onednn::int8_candidates(signature);
    std::erase_if(all, [](const Candidate& candidate) { return !candidate.make(); });
    std::ranges::move(cpu::int8_candidates(signature), std::back_inserter(all));
    return all;
  }
  std::optional<Kernel> kernel = cpu::kernel_for(signature);
  if (!kernel) kernel = cpu::attention_kernel(signature);
  return kernel ? std::vector{candidate_of(*kernel)} : std::vector<Candidate>();
}

// These work on a few values for each channel, or serve other platforms. No other op falls back
// on the reference, which would be a hundred times slower.
bool is_left_to_the_reference(const OpSignature& signature) {
  return signature.is<UpdateMovingStatistics, UpdateLossScale, ScalePixels, Select>();
}

// Makes ONEDNN_MAX_CPU_ISA limit all kernels, so that one CPU can imitate an older one.
void use_no_more_than_onednn() {
  if (!onednn::uses_avx512()) return hwy::DisableTargets(HWY_AVX3 | HWY_AVX3_ZEN4);
  if (!onednn::cpu_computes_in(DType::kBF16)) hwy::DisableTargets(HWY_AVX3_ZEN4);
}

class CpuBackend : public Backend {
 public:
  explicit CpuBackend(KernelSet kernels) : kernels_(kernels) { use_no_more_than_onednn(); }

  void activate() const override {
    set_thread_count(threads_);
    device_.activate();
  }

  std::map<std::string, std::string> facts() const override {
    return {{"cnnbench", CNNBENCH_VERSION},
            {"cpu", cpu_name()},
            {"threads", std::to_string(threads_)},
            {"instruction_set", cpu::instruction_set()},
            {"highway", fmt::format("{}.{}.{}", HWY_MAJOR, HWY_MINOR, HWY_PATCH)},
            {"onednn", onednn::version()},
            {"onednn_isa", onednn::instruction_sets()}};
  }

  bool has_arithmetic_for(DType dtype) const override { return onednn::cpu_computes_in(dtype); }

  std::optional<double> measure_register_flops(DType dtype) const override {
    activate();
    if (dtype == DType::kU8) return onednn::uses_amx() ? std::nullopt : std::optional(cpu::measure_int8_peak());
    if (dtype == DType::kF32 || !has_arithmetic_for(dtype)) return cpu::measure_peak_flops(false);
    if (dtype == DType::kBF16 && cpu::can_multiply_pairs() && !onednn::uses_amx()) return cpu::measure_peak_flops(true);
    return std::nullopt;
  }

  bool wants_fusion() const override { return kernels_ == KernelSet::kTuned; }
  // Those ops are a small part of a step, and their rewrites save a tenth of its memory.
  double allowance_for_memory() const override { return 1.1; }

  std::vector<Candidate> candidates(const OpSignature& signature) const override {
    std::vector<Candidate> result;
    if (kernels_ == KernelSet::kTuned) {
      result = own_candidates(signature);
      if (result.empty()) result = onednn::candidates(signature);
      // Ours come after oneDNN's, so that the tuner compares their results with oneDNN's on every CPU.
      std::ranges::move(cpu::convolution_candidates(signature), std::back_inserter(result));
    } else if (kernels_ == KernelSet::kLibrary) {
      result = onednn::candidates(signature);
      if (result.empty()) result = own_candidates(signature);
      if (result.size() > 1) result.resize(1);
    }
    if (kernels_ == KernelSet::kReference || is_left_to_the_reference(signature))
      result.push_back(candidate_of(reference::kernel_for(signature)));
    return result;
  }

  int64_t available_bytes() const override { return available_memory_bytes(); }
  int64_t overhead_bytes() const override { return int64_t{48} << 20; }
  int64_t peak_bytes() const override { return peak_resident_bytes(); }

  // Uses huge pages and touches them now, because a page fault costs more than the arithmetic on that page.
  Buffer allocate(int64_t bytes) override {
    constexpr int64_t kPage = 4096;
    const int64_t pages = divide_up(bytes + 1, kPage);
    void* memory = mmap(nullptr, pages * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw OutOfMemory("the system refused " + format_bytes(bytes));
    Buffer buffer(static_cast<std::byte*>(memory), [pages](std::byte* start) { munmap(start, pages * kPage); });
    madvise(memory, pages * kPage, MADV_HUGEPAGE);
    parallel_for(pages, [&](Part part) {
      for (int64_t page = part.begin; page < part.end; ++page) buffer.get()[page * kPage] = std::byte{0};
    });
    return buffer;
  }

  void upload(void* device, const void* host, int64_t bytes) override { copy(device, host, bytes); }
  void download(void* host, const void* device, int64_t bytes) override { copy(host, device, bytes); }
  void copy(void* to, const void* from, int64_t bytes) override {
    const auto copy_part = [&](Part part) {
      std::copy(static_cast<const char*>(from) + part.begin, static_cast<const char*>(from) + part.end,
                static_cast<char*>(to) + part.begin);
    };
    constexpr int64_t kWorthThreads = 1 << 20;
    bytes < kWorthThreads ? copy_part({0, 0, bytes}) : parallel_for(bytes, copy_part);
  }
  Stream& stream(Lane lane) override { return lane == Lane::kTransfer ? static_cast<Stream&>(transfer_) : compute_; }

 private:
  KernelSet kernels_;
  int threads_ = thread_count();
  onednn::Device device_{dnnl::engine::kind::cpu, 0, cpu::kernel_for};
  cpu::TransferStream transfer_;
  cpu::ComputeStream compute_{transfer_};
};

class CpuPlatform : public Platform {
 public:
  CpuPlatform() : Platform({.name = "cpu", .library = "oneDNN", .library_fact = "onednn", .is_host = true}) {}

  int count() const override { return count_numa_nodes(allowed_cores()); }
  std::unique_ptr<Backend> open(const DeviceOptions& options) const override {
    return make_cpu_backend(options.kernels);
  }
  std::unique_ptr<Sensors> open_sensors(int /*index*/) const override { return cpu_sensors(allowed_cores()); }
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(KernelSet kernels) { return std::make_unique<CpuBackend>(kernels); }

const Platform& cpu_platform() {
  static const CpuPlatform kPlatform;
  return kPlatform;
}

}  // namespace cnnbench
