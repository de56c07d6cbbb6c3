#include "backend/cuda/nccl.h"

#include <array>
#include <cstdlib>
#include <thread>

#include <dlfcn.h>

#include "backend/cuda/runtime.h"
#include "base/error.h"

namespace cnnbench::cuda {
namespace {

void* nccl_library() { return dlopen("libnccl.so.2", RTLD_NOW | RTLD_NOLOAD); }

// The few parts of NCCL 2's binary interface that we use, so that the build needs no nccl.h. The emulated GPU
// implements them from that header.
using NcclId = std::array<char, 128>;
constexpr int kNcclSum = 0, kNcclHalf = 6, kNcclFloat = 7;

template <class Signature>
Signature* nccl_function(const char* name) {
  void* address = dlsym(nccl_library(), name);
  if (address == nullptr) throw UserError("this NCCL has no {}. Version 2.13 or later is needed.", name);
  return reinterpret_cast<Signature*>(address);
}

void check_nccl(int status, const char* what) {
  if (status == 0) return;
  throw UserError("NCCL failed in {}: {}. {} Set NCCL_DEBUG=INFO for details.", what,
                  nccl_function<const char*(int)>("ncclGetErrorString")(status),
                  nccl_function<const char*(void*)>("ncclGetLastError")(nullptr));
}

class Nccl : public Collective {
 public:
  explicit Nccl(const Membership& membership) {
    NcclId id{};
    if (membership.rank == 0) check_nccl(nccl_function<int(NcclId*)>("ncclGetUniqueId")(&id), "ncclGetUniqueId");
    membership.share({id.data(), id.size()}).copy(id.data(), id.size());
    check_nccl(nccl_function<int(void**, int, NcclId, int)>("ncclCommInitRank")(&communicator_, membership.size, id,
                                                                                membership.rank),
               "ncclCommInitRank");
    watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
  }

  // The communicator is not destroyed during an exception. That would wait for the other replicas, which do not know
  // about the error.
  ~Nccl() override {
    watcher_ = {};
    if (std::uncaught_exceptions() == 0 && destroy_(communicator_) != 0) print_notice("NCCL failed during clean-up.");
  }

  std::string name() const override { return "NCCL"; }

  Task all_reduce(void* data, const TensorType& type) override {
    const auto reduce = nccl_function<int(const void*, void*, size_t, int, int, void*, cudaStream_t)>("ncclAllReduce");
    const int element = type.dtype == DType::kF16 ? kNcclHalf : kNcclFloat;
    return [this, reduce, data, element, count = type.elements()](Stream& stream) {
      check_nccl(reduce(data, data, count, element, kNcclSum, communicator_, CudaStream::of(stream).handle()),
                 "ncclAllReduce");
    };
  }

 private:
  // Polls for errors. NCCL reports a broken link only when asked, and its kernels would wait forever.
  void watch(const std::stop_token& stop) const try {
    const auto get_error = nccl_function<int(void*, int*)>("ncclCommGetAsyncError");
    for (int status = 0; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(100))) {
      check_nccl(get_error(communicator_, &status), "ncclCommGetAsyncError");
      check_nccl(status, "a transfer");
    }
  } catch (const UserError& error) {
    exit_with_error(error.what());
  }

  void* communicator_ = nullptr;
  int (*destroy_)(void*) = nccl_function<int(void*)>("ncclCommDestroy");
  std::jthread watcher_;
};

}  // namespace

bool has_nccl() { return nccl_library() != nullptr; }

std::unique_ptr<Collective> make_nccl(const Membership& membership) { return std::make_unique<Nccl>(membership); }

}  // namespace cnnbench::cuda
