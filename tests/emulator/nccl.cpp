#include <barrier>
#include <cstring>
#include <memory>
#include <mutex>
#include <vector>

#include <cuda_fp16.h>
#include <dlfcn.h>
#include <nccl.h>

#include "emulator/emulator.h"

// NCCL for the emulated GPUs of one process, from NVIDIA's own header.

constexpr char kId[] = "the id that rank 0 made";

struct Ring {
  explicit Ring(int size) : barrier(size), buffers(size) {}

  std::barrier<> barrier;
  std::vector<const void*> buffers;
};

// As in NCCL, each term is first multiplied by the factor, and each product and partial sum is rounded to the type.
template <class T>
void reduce(Ring& ring, T* result, size_t count, float factor) {
  const auto rounded = [](float value) { return static_cast<float>(static_cast<T>(value)); };
  std::vector<float> sums(count);
  ring.barrier.arrive_and_wait();
  for (const void* buffer : ring.buffers) {
    for (size_t i = 0; i < count; ++i)
      sums[i] = rounded(sums[i] + rounded(rounded(factor) * static_cast<float>(static_cast<const T*>(buffer)[i])));
  }
  ring.barrier.arrive_and_wait();
  for (size_t i = 0; i < count; ++i) result[i] = sums[i];
}

// NOLINTBEGIN(readability-identifier-naming): the names are NCCL's.
struct ncclComm {
  std::shared_ptr<Ring> ring;
  int rank;
};

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  std::memcpy(id->internal + sizeof(id->internal) - sizeof(kId), kId, sizeof(kId));
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* communicator, int size, ncclUniqueId id, int rank) {
  if (std::memcmp(id.internal + sizeof(id.internal) - sizeof(kId), kId, sizeof(kId)) != 0) return ncclInvalidArgument;
  static const auto kRing = std::make_shared<Ring>(size);
  *communicator = new ncclComm{kRing, rank};
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t communicator) {
  delete communicator;
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type, ncclRedOp_t operation,
                           ncclComm_t communicator, cudaStream_t stream) {
  if ((type != ncclFloat && type != ncclHalf) || (operation != ncclSum && operation != ncclAvg))
    return ncclInvalidArgument;
  const auto enqueue =
      reinterpret_cast<decltype(&enqueue_all_reduce)>(dlsym(dlopen(MODULE, RTLD_NOW), "enqueue_all_reduce"));
  enqueue(stream, [=](bool) {
    Ring& ring = *communicator->ring;
    ring.buffers[communicator->rank] = from;
    const float factor = operation == ncclAvg ? 1.0F / ring.buffers.size() : 1;
    type == ncclHalf ? reduce(ring, static_cast<__half*>(to), count, factor)
                     : reduce(ring, static_cast<float*>(to), count, factor);
  });
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t /*communicator*/, ncclResult_t* error) {
  *error = cnnbench::emulator::setting("EMULATED_FAULT", "") == "link" ? ncclRemoteError : ncclSuccess;
  return ncclSuccess;
}

ncclResult_t ncclGetVersion(int* version) {
  *version = NCCL_VERSION_CODE;
  return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t /*result*/) { return "invalid argument"; }
const char* ncclGetLastError(ncclComm_t /*communicator*/) { return ""; }
// NOLINTEND(readability-identifier-naming)
