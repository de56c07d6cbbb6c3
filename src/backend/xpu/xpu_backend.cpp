#include <cstring>

#include "backend/gpus.h"
#include "backend/onednn/onednn.h"
#include "backend/xpu/ops.h"
#include "base/error.h"
#include "base/host.h"
#include "base/parallel.h"
#include "base/text.h"

namespace cnnbench {
namespace {

using EngineKind = dnnl::engine::kind;

// The same code runs on the CPU's engine, which is how it is tested. The variable says how many tiles that imitates.
int imitated_tiles() {
  const char* count = std::getenv("CNNBENCH_XPU_ON_CPU");
  return count == nullptr ? 0 : std::max<int>(std::strtol(count, nullptr, 10), 1);
}

onednn::Device open_tile(int index) {
  return imitated_tiles() > 0 ? onednn::Device(EngineKind::cpu, 0, true) : onednn::Device(EngineKind::gpu, index, true);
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

// A thread has at most one at a time, as it makes that thread's kernels for its device.
class XpuBackend : public Backend {
 public:
  explicit XpuBackend(const GpuOptions& options) : kernels_(options.kernels), device_(open_tile(options.index)) {
    onednn::choose_device(&device_);
  }
  XpuBackend(const XpuBackend&) = delete;
  XpuBackend& operator=(const XpuBackend&) = delete;
  ~XpuBackend() override { onednn::choose_device(nullptr); }

  std::map<std::string, std::string> facts() const override {
    return {{"cnnbench", CNNBENCH_VERSION},
            {"gpu", device_.is_gpu()
                        ? "Intel GPU"
                        : fmt::format("the CPU in an Intel GPU's place, on {}", count_of(thread_count(), "thread"))},
            {"onednn", onednn::version()}};
  }

  bool has_arithmetic_for(DType dtype) const override { return onednn::has_arithmetic_for(dtype); }
  bool wants_fusion() const override { return false; }

  std::vector<Candidate> candidates(const Region& region) const override {
    std::vector<Candidate> found = onednn::candidates(region);
    if (kernels_ == KernelSet::kLibrary && found.size() > 1) found.resize(1);
    std::visit(
        [&](const auto& op) {
          if constexpr (requires(xpu::Script script) { xpu::write(op, region, script); }) {
            if (xpu::Script script(region); xpu::write(op, region, script))
              found.push_back({"oneDNN primitives", [kernel = script.kernel()] { return kernel; }});
          }
        },
        region.op);
    return found;
  }

  // oneDNN does not tell how much the device has.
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
    throw UserError("OOM when allocating tensors: the Intel GPU refused {} ({}). Try a smaller --batch_size.",
                    format_bytes(bytes), error.what());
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
  onednn::Device device_;
  XpuStream stream_{device_};
  std::shared_ptr<int64_t> used_bytes_ = std::make_shared<int64_t>();
  int64_t peak_bytes_ = 0;
};

class XpuModule : public GpuModule {
 public:
  bool is_nvidia() const override { return false; }
  std::map<std::string, std::string> versions() const override { return {{"onednn", onednn::version()}}; }
  int count() const override {
    return imitated_tiles() > 0 ? imitated_tiles() : dnnl::engine::get_count(EngineKind::gpu);
  }
  std::unique_ptr<Backend> open(const GpuOptions& options) const override {
    return std::make_unique<XpuBackend>(options);
  }
  std::string pci_address(int /*index*/) const override { return ""; }
  std::string profile(int /*index*/) const override { throw UserError("only cuDNN has profiles of GPUs."); }
};

}  // namespace

Gpus find_intel_gpus() {
  static const XpuModule kModule;
  Gpus gpus{&kModule, kModule.count()};
  if (gpus.count > 0) return gpus;
  gpus.missing.push_back(
      dnnl::version()->gpu_runtime != DNNL_RUNTIME_NONE
          ? "oneDNN finds no Intel GPU. Check clinfo, the right to open /dev/dri, and ZE_AFFINITY_MASK."
          : fmt::format("This oneDNN has no GPU engine. Build oneDNN {} with -DONEDNN_GPU_RUNTIME=OCL and name its "
                        "libdnnl.so in LD_PRELOAD, or take the Dockerfile's xpu target.",
                        onednn::version()));
  return gpus;
}

}  // namespace cnnbench
