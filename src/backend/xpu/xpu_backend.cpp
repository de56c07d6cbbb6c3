#include <cstring>

#include "backend/onednn/onednn.h"
#include "backend/platform.h"
#include "backend/xpu/kernels.h"
#include "base/error.h"
#include "base/host.h"
#include "base/parallel.h"
#include "base/text.h"

namespace cnnbench {
namespace {

using EngineKind = dnnl::engine::kind;

// Tests run the same code on oneDNN's CPU engine. The environment variable gives the number of tiles to imitate.
int imitated_tiles() {
  const char* count = std::getenv("CNNBENCH_XPU_ON_CPU");
  return count == nullptr ? 0 : std::max<int>(std::strtol(count, nullptr, 10), 1);
}

// All lanes are one queue, so there is nothing for events to order.
class XpuStream : public Stream {
 public:
  explicit XpuStream(const onednn::Device& device) : device_(&device) {}

  void signal(int /*event*/) override {}
  void wait(int /*event*/) override {}
  void synchronize() override { device_->stream.wait(); }
  void call(const Work& work) override {
    synchronize();
    work();
  }

 private:
  const onednn::Device* device_;
};

class XpuBackend : public Backend {
 public:
  explicit XpuBackend(const DeviceOptions& options)
      : kernels_(options.kernels),
        device_(imitated_tiles() > 0 ? EngineKind::cpu : EngineKind::gpu, imitated_tiles() > 0 ? 0 : options.index) {}

  void activate() const override {
    set_thread_count(threads_);
    device_.activate();
  }

  std::map<std::string, std::string> facts() const override {
    return {
        {"cnnbench", CNNBENCH_VERSION},
        {"gpu", device_.is_gpu() ? "Intel GPU"
                                 : fmt::format("the CPU in an Intel GPU's place, on {}", count_of(threads_, "thread"))},
        {"onednn", onednn::version()}};
  }

  bool has_arithmetic_for(DType dtype) const override { return device_.is_gpu() || onednn::cpu_computes_in(dtype); }
  bool wants_fusion() const override { return false; }

  std::vector<Candidate> candidates(const OpSignature& signature) const override {
    if (const std::optional<Kernel> kernel = xpu::kernel_for(signature)) return {candidate_of(*kernel)};
    std::vector<Candidate> found = onednn::candidates(signature);
    if (kernels_ == KernelSet::kLibrary && found.size() > 1) found.resize(1);
    return found;
  }

  // oneDNN does not report the device's memory size.
  int64_t available_bytes() const override { return available_memory_bytes(); }
  int64_t overhead_bytes() const override { return int64_t{256} << 20; }
  int64_t peak_bytes() const override { return peak_bytes_; }

  Buffer allocate(int64_t bytes) override try {
    constexpr int64_t kPiece = 64 << 20;  // Mapping may copy to the host.
    const dnnl::memory memory = device_.allocate(bytes);
    auto* start = static_cast<std::byte*>(memory.get_data_handle());
    for (int64_t done = 0; done < bytes; done += kPiece) {
      const int64_t count = std::min(kPiece, bytes - done);
      device_.map(start + done, count, [&](std::byte* mapped) { std::memset(mapped, 0, count); });
    }
    peak_bytes_ = std::max(peak_bytes_, *used_bytes_ += bytes);
    return {start, [memory, bytes, used = used_bytes_](std::byte*) { *used -= bytes; }};
  } catch (const dnnl::error& error) {
    throw OutOfMemory(fmt::format("the Intel GPU refused {} ({})", format_bytes(bytes), error.what()));
  }
  void upload(void* device, const void* host, int64_t bytes) override {
    device_.map(device, bytes, [&](std::byte* mapped) { std::memcpy(mapped, host, bytes); });
  }
  void download(void* host, const void* device, int64_t bytes) override {
    device_.map(device, bytes, [&](const std::byte* mapped) { std::memcpy(host, mapped, bytes); });
  }

  bool is_host() const override { return false; }
  Stream& stream(Lane /*lane*/) override { return stream_; }

 private:
  KernelSet kernels_;
  int threads_ = thread_count();
  onednn::Device device_;
  XpuStream stream_{device_};
  std::shared_ptr<int64_t> used_bytes_ = std::make_shared<int64_t>();
  int64_t peak_bytes_ = 0;
};

class XpuPlatform : public Platform {
 public:
  XpuPlatform() : Platform({.name = "xpu", .library = "oneDNN", .library_fact = "onednn", .fuses = false}) {}

  int count() const override {
    return imitated_tiles() > 0 ? imitated_tiles() : dnnl::engine::get_count(EngineKind::gpu);
  }
  std::unique_ptr<Backend> open(const DeviceOptions& options) const override {
    return std::make_unique<XpuBackend>(options);
  }
  // oneDNN does not report the PCI address, so no sensor can be read.
  std::unique_ptr<Sensors> open_sensors(int /*index*/) const override { return gpu_sensors(""); }
};

}  // namespace

Gpus find_intel_gpus() {
  static const XpuPlatform kPlatform;
  Gpus gpus{&kPlatform, kPlatform.count()};
  if (gpus.count > 0) return gpus;
  gpus.missing.push_back(
      dnnl::version()->gpu_runtime != DNNL_RUNTIME_NONE
          ? "oneDNN finds no Intel GPU. Check clinfo, the permissions of /dev/dri, and ZE_AFFINITY_MASK."
          : fmt::format("This oneDNN has no GPU engine. Build oneDNN {} with -DONEDNN_GPU_RUNTIME=OCL and name its "
                        "libdnnl.so in LD_PRELOAD, or use the Dockerfile's xpu target.",
                        onednn::version()));
  return gpus;
}

}  // namespace cnnbench
