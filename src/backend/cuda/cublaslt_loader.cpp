#include <dlfcn.h>
#include <fmt/format.h>

#include "backend/cuda/cublaslt.h"

namespace cnnbench::cuda {

void* find_in_cublaslt(const char* name) {
  // This is checked only once, because cuDNN may load the library later, and a back end's facts must not change.
  static void* const library =
      dlopen(fmt::format("libcublasLt.so.{}", cudnnGetCudartVersion() / 1000).c_str(), RTLD_NOW | RTLD_NOLOAD);
  return library == nullptr ? nullptr : dlsym(library, name);
}

}  // namespace cnnbench::cuda
