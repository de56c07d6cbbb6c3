#pragma once

#include <filesystem>

#include "backend/backend.h"

// The NVIDIA back end is a module that is loaded at run time, so that one program serves hosts with and without a GPU.
namespace cnnbench {

struct GpuOptions {
  int index = 0;
  KernelSet kernels = KernelSet::kTuned;  // Not the reference.
  bool tf32 = false;                      // Whether fp32 convolutions may round their inputs for the tensor cores.
};

// What the module offers. Its failures are UserErrors.
class GpuModule {
 public:
  virtual ~GpuModule() = default;
  virtual bool is_nvidia() const { return true; }
  virtual std::map<std::string, std::string> versions() const = 0;
  // Of the GPUs that this process may see and can use, which an index counts. Throws if the driver is missing or too
  // old.
  virtual int count() const = 0;
  // A sentence for each GPU that it sees and cannot use.
  virtual std::vector<std::string> unusable() const { return {}; }
  virtual std::unique_ptr<Backend> open(const GpuOptions& options) const = 0;
  virtual std::string pci_address(int index) const = 0;
  // The GPU as cuDNN describes it, in JSON. With that, cuDNN can plan for it on a host that has none.
  virtual std::string profile(int index) const = 0;
};

// The module's one symbol. It gives null to a program of another version.
extern "C" const GpuModule* cnnbench_gpu_module(const char* version);

struct Gpus {
  const GpuModule* module = nullptr;  // Null if it cannot be loaded.
  int count = 0;
  std::vector<std::string> missing;  // A sentence for each thing that stands in the way of a GPU.
  bool is_mendable = false;          // The host has NVIDIA's driver, so software is what it lacks.
};

// Libraries are looked for in `folder`, if given, before the system's places. It may be where pip put NVIDIA's wheels.
Gpus find_gpus(const std::filesystem::path& folder);

// The tiles that oneDNN has an engine for. That back end is built in.
Gpus find_intel_gpus();

// As --device names it. Null means the CPU.
inline const char* kind_of_device(const GpuModule* gpus) {
  return gpus == nullptr ? "cpu" : gpus->is_nvidia() ? "gpu" : "xpu";
}

// Loads NCCL for the module to find. Nothing if there is none.
std::optional<std::string> nccl_version(const std::filesystem::path& folder);

}  // namespace cnnbench
