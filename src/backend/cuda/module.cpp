#include <array>

#include "backend/cuda/cuda_backend.h"
#include "backend/cuda/descriptor.h"
#include "base/error.h"

namespace cnnbench::cuda {
namespace {

int count_visible_gpus() {
  std::map<std::string, std::string> known = library_versions();
  if (known["cuda_driver"] == "none") throw UserError("NVIDIA's driver is missing (no libcuda.so.1).");
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorNoDevice) return 0;
  if (status == cudaErrorInsufficientDriver) {
    throw UserError("NVIDIA's driver is for CUDA {}, and this build needs one for CUDA {}. Update the driver.",
                    known["cuda_driver"], known["cuda_runtime"]);
  }
  if (status != cudaSuccess) throw UserError("NVIDIA's driver does not start: {}.", cudaGetErrorString(status));
  return count;
}

struct VisibleGpus {
  VisibleGpus() {
    for (int number = 0, count = count_visible_gpus(); number < count; ++number) {
      const cudaDeviceProp properties = properties_of(number);
      if (10 * properties.major + properties.minor >= 75) {
        usable.push_back(number);
      } else {
        too_old.push_back(fmt::format("GPU {} ({}) has compute capability {}.{}, and 7.5 is needed, so it is left out.",
                                      number, std::string(properties.name), properties.major, properties.minor));
      }
    }
  }

  std::vector<int> usable;  // These are CUDA's device numbers.
  std::vector<std::string> too_old;
};

class CudaPlatform : public Platform {
 public:
  CudaPlatform()
      : Platform({.name = "gpu", .library = "cuDNN", .library_fact = "cudnn", .has_tf32 = true, .takes_bytes = true}) {}

  std::map<std::string, std::string> versions() const override { return library_versions(); }

  int count() const override { return VisibleGpus().usable.size(); }
  std::vector<std::string> unusable() const override { return VisibleGpus().too_old; }

  PlatformTraits traits_of(int index) const override {
    PlatformTraits traits = Platform::traits_of(index);
    traits.has_tf32 = traits.has_bf16 = properties_of(VisibleGpus().usable.at(index)).major >= 8;
    return traits;
  }

  std::unique_ptr<Backend> open(const DeviceOptions& options) const override {
    return make_backend({VisibleGpus().usable.at(options.index), options.kernels, options.tf32});
  }

  std::unique_ptr<Sensors> open_sensors(int index) const override {
    std::array<char, 32> address{};
    check(cudaDeviceGetPCIBusId(address.data(), address.size(), VisibleGpus().usable.at(index)),
          "cudaDeviceGetPCIBusId");
    return gpu_sensors(address.data());
  }

  std::string profile(int index) const override {
    check(cudaSetDevice(VisibleGpus().usable.at(index)), "cudaSetDevice");
    CudaStream::Events events;
    const CudaStream stream(events, false);
    return Descriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
        .set(CUDNN_ATTR_DEVICEPROP_HANDLE, stream.cudnn())
        .finalize()
        .get_text(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION);
  }
};

}  // namespace
}  // namespace cnnbench::cuda

extern "C" [[gnu::visibility("default")]] const cnnbench::Platform* cnnbench_gpu_module(const char* version) {
  static const cnnbench::cuda::CudaPlatform kPlatform;
  return std::string_view(version) == CNNBENCH_VERSION ? &kPlatform : nullptr;
}
