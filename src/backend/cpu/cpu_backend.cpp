#include <hwy/targets.h>

#include "backend/cpu/conv/engine.h"
#include "backend/cpu/host_backend.h"
#include "backend/cpu/int8/candidates.h"
#include "backend/cpu/kernels/kernels.h"
#include "backend/onednn/onednn.h"
#include "backend/platform.h"
#include "base/cores.h"
#include "base/topology.h"

namespace cnnbench {
namespace {

// Makes ONEDNN_MAX_CPU_ISA limit all kernels, so that one CPU can imitate an older one.
void use_no_more_than_onednn() {
  if (!onednn::uses_avx512()) return hwy::DisableTargets(HWY_AVX3 | HWY_AVX3_ZEN4);
  if (!onednn::cpu_computes_in(DType::kBF16)) hwy::DisableTargets(HWY_AVX3_ZEN4);
}

class CpuBackend : public cpu::HostBackend {
 public:
  explicit CpuBackend(KernelSet kernels) : HostBackend(kernels) { use_no_more_than_onednn(); }

  void activate() const override {
    HostBackend::activate();
    device_.activate();
  }

  std::map<std::string, std::string> facts() const override {
    std::map<std::string, std::string> facts = HostBackend::facts();
    facts.insert({{"onednn", onednn::version()}, {"onednn_isa", onednn::instruction_sets()}});
    return facts;
  }

  bool has_arithmetic_for(DType dtype) const override {
    return onednn::cpu_computes_in(dtype) || HostBackend::has_arithmetic_for(dtype);
  }

  std::optional<double> measure_register_flops(DType dtype) const override {
    activate();
    if (dtype == DType::kU8) return onednn::uses_amx() ? std::nullopt : std::optional(cpu::measure_int8_peak());
    if (dtype == DType::kF32 || !has_arithmetic_for(dtype)) return cpu::measure_peak_flops(false);
    if (dtype == DType::kBF16 && cpu::can_multiply_pairs() && !onednn::uses_amx()) return cpu::measure_peak_flops(true);
    return std::nullopt;
  }

 private:
  std::vector<Candidate> library_candidates(const OpSignature& signature) const override {
    return onednn::candidates(signature);
  }
  std::vector<Candidate> library_int8_candidates(const OpSignature& signature) const override {
    return onednn::int8_candidates(signature);
  }

  onednn::Device device_{dnnl::engine::kind::cpu, 0, cpu::kernel_for};
};

class CpuPlatform : public Platform {
 public:
  CpuPlatform() : Platform({.name = "cpu", .library = "oneDNN", .library_fact = "onednn", .is_host = true}) {}

  int count() const override { return Topology::of_this_machine().split_by_node(allowed_cores()).size(); }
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
