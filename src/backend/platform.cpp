#include "backend/platform.h"

#include <dlfcn.h>

#include "base/error.h"

namespace cnnbench {
namespace {

// Loads a library and never unloads it. On failure it returns null, and dlerror() has the reason. A wheel keeps its
// libraries in nvidia/NAME/lib.
void* load_library(const std::filesystem::path& folder, const char* wheel, const char* file) {
  if (!folder.empty() && !std::filesystem::is_directory(folder))
    throw UserError("--nvidia_libraries={} is not a folder.", folder.string());
  for (const auto& place : {folder, folder / "lib", folder / wheel / "lib", folder / "nvidia" / wheel / "lib"}) {
    if (!folder.empty() && std::filesystem::exists(place / file)) return dlopen((place / file).c_str(), RTLD_NOW);
  }
  return dlopen(file, RTLD_NOW);
}

// Some cuDNN engines call cuBLASLt, mainly those for dense layers. They are skipped if it is missing.
void load_cublaslt(const std::filesystem::path& folder, void* cudnn) {
  const size_t cuda = reinterpret_cast<size_t (*)()>(dlsym(cudnn, "cudnnGetCudartVersion"))() / 1000;
  const std::string wheel = cuda < 13 ? "cublas" : fmt::format("cu{}", cuda);
  load_library(folder, wheel.c_str(), fmt::format("libcublasLt.so.{}", cuda).c_str());
}

// On failure, it adds the reason to `missing`.
const Platform* load_module(const std::filesystem::path& folder, bool has_driver, std::vector<std::string>& missing) {
  // cuDNN is loaded first, so that the module uses this copy.
  void* cudnn = load_library(folder, "cudnn", "libcudnn.so.9");
  if (cudnn == nullptr) {
    missing.push_back(fmt::format(
        "cuDNN 9 is missing ({}). Install it, or give the folder of its wheel as --nvidia_libraries.", dlerror()));
    return nullptr;
  }
  if (has_driver) load_cublaslt(folder, cudnn);
  void* library = load_library(folder, "", "libcnnbench_cuda.so");
  void* entry = library == nullptr ? nullptr : dlsym(library, "cnnbench_gpu_module");
  if (entry == nullptr) {
    missing.push_back(
        fmt::format("The GPU back end is missing ({}). It is built where nvcc and cuDNN are found.", dlerror()));
    return nullptr;
  }
  const Platform* module = reinterpret_cast<decltype(&cnnbench_gpu_module)>(entry)(CNNBENCH_VERSION);
  if (module == nullptr) missing.emplace_back("libcnnbench_cuda.so is from another version of cnnbench.");
  return module;
}

}  // namespace

Gpus find_gpus(const std::filesystem::path& folder) {
  Gpus gpus{.is_mendable = dlopen("libcuda.so.1", RTLD_NOW) != nullptr};
  gpus.platform = load_module(folder, gpus.is_mendable, gpus.missing);
  if (gpus.platform == nullptr) {
    if (!gpus.is_mendable) gpus.missing.insert(gpus.missing.begin(), "NVIDIA's driver is missing (no libcuda.so.1).");
    return gpus;
  }
  try {
    gpus.count = gpus.platform->count();
    gpus.missing = gpus.platform->unusable();
    gpus.is_mendable = gpus.is_mendable && gpus.count == 0 && !gpus.missing.empty();
    if (gpus.count == 0 && gpus.missing.empty())
      gpus.missing.emplace_back("The driver shows no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES.");
  } catch (const UserError& error) {
    gpus.missing.emplace_back(error.what());
  }
  return gpus;
}

std::optional<std::string> load_nccl(const std::filesystem::path& folder) {
  void* library = load_library(folder, "nccl", "libnccl.so.2");
  void* get_version = library == nullptr ? nullptr : dlsym(library, "ncclGetVersion");
  int version = 0;
  if (get_version == nullptr || reinterpret_cast<int (*)(int*)>(get_version)(&version) != 0) return std::nullopt;
  return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

}  // namespace cnnbench
