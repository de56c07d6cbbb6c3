#include "backend/cuda/descriptor.h"

#include <algorithm>

namespace cnnbench::cuda {
namespace {

std::vector<cudnnBackendDescriptor_t> handles_of(const std::vector<Descriptor>& descriptors) {
  std::vector<cudnnBackendDescriptor_t> handles(descriptors.size());
  std::ranges::transform(descriptors, handles.begin(), &Descriptor::handle);
  return handles;
}

}  // namespace

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) : state_(std::make_shared<State>()) {
  cudnnBackendDescriptor_t created = nullptr;
  check(cudnnBackendCreateDescriptor(type, &created), "cudnnBackendCreateDescriptor");
  state_->handle = own(created, cudnnBackendDestroyDescriptor);
}

Descriptor& Descriptor::set_array(Attribute attribute, cudnnBackendAttributeType_t type, int64_t count,
                                  const void* values) {
  check(cudnnBackendSetAttribute(handle(), attribute, type, count, values), "cudnnBackendSetAttribute");
  return *this;
}

Descriptor& Descriptor::set(Attribute attribute, const std::vector<Descriptor>& parts) {
  state_->parts.insert(state_->parts.end(), parts.begin(), parts.end());
  return set_array(attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, parts.size(),
                   static_cast<const void*>(handles_of(parts).data()));
}

Descriptor& Descriptor::finalize() {
  check(cudnnBackendFinalize(handle()), "cudnnBackendFinalize");
  return *this;
}

bool Descriptor::try_finalize() {
  const cudnnStatus_t status = cudnnBackendFinalize(handle());
  // An engine may decline a problem with any of these statuses. A missing library or a lack of memory is a real error.
  const int category = CUDNN_STATUS_CATEGORY(status);
  const bool declined = status != CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED &&
                        (category == CUDNN_STATUS_NOT_SUPPORTED || category == CUDNN_STATUS_BAD_PARAM ||
                         category == CUDNN_STATUS_INTERNAL_ERROR);
  if (!declined) check(status, "cudnnBackendFinalize");
  return !declined;
}

int64_t Descriptor::get_array(Attribute attribute, cudnnBackendAttributeType_t type, int64_t room, void* values) const {
  int64_t count = 0;
  check(cudnnBackendGetAttribute(handle(), attribute, type, room, &count, values), "cudnnBackendGetAttribute");
  return room == 0 ? count : std::min(count, room);
}

std::string Descriptor::get_text(Attribute attribute) const {
  std::string text(get_array(attribute, CUDNN_TYPE_CHAR, 0, nullptr), '\0');
  get_array(attribute, CUDNN_TYPE_CHAR, text.size(), text.data());
  return text.substr(0, text.find('\0'));
}

// cuDNN fills in descriptors that the caller has made.
std::vector<Descriptor> Descriptor::get_descriptors(Attribute attribute, cudnnBackendDescriptorType_t type,
                                                    std::optional<int64_t> most) const {
  const int64_t room = most ? *most : get_array(attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, nullptr);
  std::vector<Descriptor> results;
  if (room == 0) return results;
  while (std::ssize(results) < room) results.emplace_back(type).state_->parts.push_back(*this);
  const int64_t count =
      get_array(attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, room, static_cast<void*>(handles_of(results).data()));
  results.erase(results.begin() + count, results.end());
  return results;
}

}  // namespace cnnbench::cuda
