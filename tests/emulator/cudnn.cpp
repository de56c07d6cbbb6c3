#include <algorithm>
#include <cstring>
#include <mutex>
#include <utility>

#include <absl/functional/function_ref.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include "base/file.h"
#include "emulator/emulator.h"
#include "emulator/record.h"

// Stands between the back end and the real cuDNN, by the linker's --wrap. It notes what each descriptor is told, gives
// cuDNN a device's profile wherever the back end gives it a handle, and runs plans on the host.
#define REAL(name) decltype(name) real_##name asm("__real_" #name)
#define WRAP(name) decltype(name) wrap_##name asm("__wrap_" #name)

// NOLINTBEGIN(readability-identifier-naming): the names are cuDNN's.
REAL(cudnnBackendCreateDescriptor);
REAL(cudnnBackendDestroyDescriptor);
REAL(cudnnBackendSetAttribute);
REAL(cudnnBackendGetAttribute);
REAL(cudnnBackendFinalize);
WRAP(cudnnBackendCreateDescriptor);
WRAP(cudnnBackendDestroyDescriptor);
WRAP(cudnnBackendSetAttribute);
WRAP(cudnnBackendGetAttribute);
WRAP(cudnnBackendFinalize);
WRAP(cudnnBackendExecute);
WRAP(cudnnCreate);
WRAP(cudnnDestroy);
WRAP(cudnnSetStream);

struct cudnnContext {
  cudaStream_t stream = nullptr;
};

using namespace cnnbench::emulator;

namespace {

// Each GPU has a thread of its own.
thread_local std::map<cudnnBackendDescriptor_t, std::shared_ptr<Record>> records;

// Where there is no driver, the libraries that cuDNN tries as it plans do not free all that they take.
#ifdef __SANITIZE_ADDRESS__
using MayLeak = __lsan::ScopedDisabler;
#else
struct MayLeak {};
#endif

cudnnStatus_t leaky(absl::FunctionRef<cudnnStatus_t()> call) {
  [[maybe_unused]] const MayLeak scope;
  return call();
}

cudnnStatus_t load_profile(cudnnBackendDescriptor_t descriptor) {
  const std::string json = cnnbench::read_file(PROFILES "/" + gpu_name() + ".json");
  return real_cudnnBackendSetAttribute(descriptor, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                                       json.size(), json.data());
}

cudnnStatus_t give_profile(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t attribute) {
  // Never destroyed, as cuDNN may be gone by the time that statics are.
  static auto& profiles = *new std::map<std::string, cudnnBackendDescriptor_t>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  cudnnBackendDescriptor_t& profile = profiles[gpu_name()];
  if (profile == nullptr) {
    real_cudnnBackendCreateDescriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &profile);
    load_profile(profile);
    cudnnBackendFinalize(profile);
  }
  return real_cudnnBackendSetAttribute(descriptor, attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                                       static_cast<void*>(&profile));
}

size_t size_of_attribute(cudnnBackendAttributeType_t type) {
  if (type == CUDNN_TYPE_BOOLEAN) return sizeof(bool);
  return type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR ? 8 : 4;
}

}  // namespace

cudnnStatus_t wrap_cudnnCreate(cudnnHandle_t* handle) {
  *handle = new cudnnContext;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t wrap_cudnnDestroy(cudnnHandle_t handle) {
  delete handle;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t wrap_cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t wrap_cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                                cudnnBackendDescriptor_t* descriptor) {
  const cudnnStatus_t status = real_cudnnBackendCreateDescriptor(type, descriptor);
  records[*descriptor] = std::make_shared<Record>(Record{type});
  return type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR ? give_profile(*descriptor, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP)
                                                     : status;
}

cudnnStatus_t wrap_cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  records.erase(descriptor);
  return real_cudnnBackendDestroyDescriptor(descriptor);
}

cudnnStatus_t wrap_cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t attribute,
                                            cudnnBackendAttributeType_t type, int64_t count, const void* values) {
  if (attribute == CUDNN_ATTR_OPERATIONGRAPH_HANDLE) return CUDNN_STATUS_SUCCESS;
  if (attribute == CUDNN_ATTR_DEVICEPROP_HANDLE) return load_profile(descriptor);
  if (attribute == CUDNN_ATTR_EXECUTION_PLAN_HANDLE)
    return give_profile(descriptor, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP);
  Record& record = *records.at(descriptor);
  if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
    for (auto* part : std::span(static_cast<const cudnnBackendDescriptor_t*>(values), count))
      record.parts[attribute].push_back(records.at(part));
  } else {
    const auto* bytes = static_cast<const std::byte*>(values);
    record.values[attribute].assign(bytes, bytes + count * size_of_attribute(type));
  }
  return real_cudnnBackendSetAttribute(descriptor, attribute, type, count, values);
}

// An engine's configuration learns its graph from the heuristic that it comes from, and its notes from its engine.
cudnnStatus_t wrap_cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t attribute,
                                            cudnnBackendAttributeType_t type, int64_t room, int64_t* count,
                                            void* values) {
  const cudnnStatus_t status =
      leaky([&] { return real_cudnnBackendGetAttribute(descriptor, attribute, type, room, count, values); });
  Record& record = *records.at(descriptor);
  if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
    for (auto* result : std::span(static_cast<cudnnBackendDescriptor_t*>(values), room)) {
      if (attribute == CUDNN_ATTR_ENGINEHEUR_RESULTS) records.at(result)->parts = record.parts;
      if (attribute == CUDNN_ATTR_ENGINECFG_ENGINE) record.parts[attribute] = {records.at(result)};
    }
  } else if (type == CUDNN_TYPE_NUMERICAL_NOTE || type == CUDNN_TYPE_INT64) {
    const auto* bytes = static_cast<const std::byte*>(values);
    record.values[attribute].assign(bytes, bytes + *count * size_of_attribute(type));
  }
  return status;
}

cudnnStatus_t wrap_cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  return leaky([&] { return real_cudnnBackendFinalize(descriptor); });
}

cudnnStatus_t wrap_cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                       cudnnBackendDescriptor_t pack) {
  if (!std::exchange(records.at(plan)->is_loaded, true) && is_all_reduce_under_way())
    return CUDNN_STATUS_EXECUTION_FAILED;
  const Record& configuration = records.at(plan)->part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
  const auto notes = configuration.part(CUDNN_ATTR_ENGINECFG_ENGINE)
                         .all<cudnnBackendNumericalNote_t>(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE);
  const bool tensor_cores = std::ranges::count(notes, CUDNN_NUMERICAL_NOTE_TENSOR_CORE) > 0;
  void* workspace = records.at(pack)->one<void*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE);
  const auto bytes = records.at(plan)->one<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
  if (!is_device_memory(workspace, bytes) || reinterpret_cast<uintptr_t>(workspace) % 256 != 0)
    return CUDNN_STATUS_BAD_PARAM;
  enqueue(handle->stream, [=, graph = configuration.parts.at(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH).at(0),
                           addresses = records.at(pack)](bool) {
    std::memset(workspace, 0xFF, bytes);
    interpret(*graph, *addresses, tensor_cores);
  });
  return CUDNN_STATUS_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
