#pragma once

// A Platform describes one kind of device, and opens those that the host has. There are three: the CPU, NVIDIA GPUs
// and Intel GPUs. NVIDIA's is a module that is loaded at run time, so that one program serves hosts with and without
// it.

#include <filesystem>

#include "backend/backend.h"
#include "device/sensors.h"

namespace cnnbench {

struct Precision {
  std::string_view name;
  DType dtype;           // The type of the activations.
  bool is_tf32 = false;  // Convolutions in fp32 may round their inputs for the tensor cores.

  bool operator==(const Precision&) const = default;
};
inline constexpr Precision kFp32{"fp32", DType::kF32}, kTf32{"tf32", DType::kF32, true};
inline constexpr Precision kPrecisions[] = {kFp32, kTf32, {"bf16", DType::kBF16}, {"fp16", DType::kF16}};
inline constexpr Precision kInt8{"int8", DType::kU8};  // It is only for inference on the CPU.

struct DeviceOptions {
  int index = 0;
  KernelSet kernels = KernelSet::kTuned;  // Only the CPU has the reference.
  bool tf32 = false;
};

struct PlatformTraits {
  std::string_view name;     // The value of --device.
  std::string_view library;  // The vendor's library of kernels, and the key of its version in Backend::facts().
  std::string_view library_fact;
  bool is_host = false;      // Its devices are shares of the host's cores and memory.
  bool has_tf32 = false;     // If true, tf32 is the default precision.
  bool has_bf16 = true;      // A CPU without the arithmetic can still store it.
  bool takes_bytes = false;  // Pictures are sent as bytes, and normalised on the device.
  bool fuses = true;         // Its tuned kernels include fused ops.

  bool has(const Precision& precision) const {
    return precision.is_tf32 ? has_tf32 : has_bf16 || precision.dtype != DType::kBF16;
  }
};

// Its failures are UserErrors.
class Platform : public PlatformTraits {
 public:
  explicit Platform(const PlatformTraits& traits) : PlatformTraits(traits) {}
  virtual ~Platform() = default;

  // Counts the devices that this process may see and can use. For the CPU, they are NUMA nodes.
  virtual int count() const = 0;
  // Returns a sentence for each device that it sees and cannot use.
  virtual std::vector<std::string> unusable() const { return {}; }
  // An old device may lack some of the platform's precisions.
  virtual PlatformTraits traits_of(int /*index*/) const { return static_cast<const PlatformTraits&>(*this); }
  virtual std::unique_ptr<Backend> open(const DeviceOptions& options) const = 0;
  virtual std::unique_ptr<Sensors> open_sensors(int index) const = 0;
  virtual std::map<std::string, std::string> versions() const { return {}; }
  // Describes a GPU in cuDNN's JSON. With that, cuDNN can plan for it on a host that has none.
  virtual std::string profile(int /*index*/) const { return ""; }
};

const Platform& cpu_platform();

// The only symbol that the NVIDIA module exports. It returns null if the program has a different version.
extern "C" const Platform* cnnbench_gpu_module(const char* version);

struct Gpus {
  const Platform* platform = nullptr;  // It is null if it cannot be loaded.
  int count = 0;
  std::vector<std::string> missing;  // One sentence for each problem that prevents the use of a GPU.
  bool is_mendable = false;          // The host has NVIDIA's driver, so it lacks only software.
};

// Libraries are looked for in `folder`, if given, before the system's places. It may be where pip put NVIDIA's wheels.
Gpus find_gpus(const std::filesystem::path& folder);
// Finds the tiles that oneDNN has an engine for.
Gpus find_intel_gpus();

// Loads NCCL for the module to find, and returns its version. Returns nothing if there is none.
std::optional<std::string> load_nccl(const std::filesystem::path& folder);

}  // namespace cnnbench
