#pragma once

// A Descriptor wraps one object of cuDNN's graph API. Copies share the object, and it keeps alive the descriptors that
// were set as its attributes.

#include "backend/cuda/runtime.h"

namespace cnnbench::cuda {

class Descriptor {
 public:
  using Attribute = cudnnBackendAttributeName_t;

  explicit Descriptor(cudnnBackendDescriptorType_t type);

  template <class T>
  Descriptor& set(Attribute attribute, const T& value) {
    return set_array(attribute, type_for(value), 1, static_cast<const void*>(&value));
  }
  template <class T>
  Descriptor& set(Attribute attribute, const std::vector<T>& values) {
    return set_array(attribute, type_for(T{}), values.size(), static_cast<const void*>(values.data()));
  }
  Descriptor& set(Attribute attribute, const Descriptor& part) { return set(attribute, std::vector{part}); }
  Descriptor& set(Attribute attribute, const std::vector<Descriptor>& parts);

  Descriptor& finalize();
  // Returns false if cuDNN does not support what the descriptor describes.
  bool try_finalize();

  // Returns at most `most` values.
  template <class T>
  std::vector<T> get(Attribute attribute, int64_t most) const {
    std::vector<T> values(most);
    values.resize(get_array(attribute, type_for(T{}), most, values.data()));
    return values;
  }
  int64_t get_number(Attribute attribute) const { return get<int64_t>(attribute, 1).at(0); }
  std::string get_text(Attribute attribute) const;
  // Returns at most `most` descriptors, or all of them if `most` is not given.
  std::vector<Descriptor> get_descriptors(Attribute attribute, cudnnBackendDescriptorType_t type,
                                          std::optional<int64_t> most = {}) const;

  cudnnBackendDescriptor_t handle() const { return state_->handle.get(); }

 private:
  struct State {
    std::vector<Descriptor> parts;
    Owned<cudnnBackendDescriptor_t> handle;  // Declared last, so that it is destroyed before its parts.
  };

  static auto type_for(bool /*value*/) { return CUDNN_TYPE_BOOLEAN; }
  static auto type_for(int64_t /*value*/) { return CUDNN_TYPE_INT64; }
  static auto type_for(float /*value*/) { return CUDNN_TYPE_FLOAT; }
  static auto type_for(void* /*value*/) { return CUDNN_TYPE_VOID_PTR; }
  static auto type_for(cudnnHandle_t /*value*/) { return CUDNN_TYPE_HANDLE; }
  static auto type_for(cudnnDataType_t /*value*/) { return CUDNN_TYPE_DATA_TYPE; }
  static auto type_for(cudnnConvolutionMode_t /*value*/) { return CUDNN_TYPE_CONVOLUTION_MODE; }
  static auto type_for(cudnnPointwiseMode_t /*value*/) { return CUDNN_TYPE_POINTWISE_MODE; }
  static auto type_for(cudnnNanPropagation_t /*value*/) { return CUDNN_TYPE_NAN_PROPOGATION; }
  static auto type_for(cudnnGenStatsMode_t /*value*/) { return CUDNN_TYPE_GENSTATS_MODE; }
  static auto type_for(cudnnBackendHeurMode_t /*value*/) { return CUDNN_TYPE_HEUR_MODE; }
  static auto type_for(cudnnBackendNumericalNote_t /*value*/) { return CUDNN_TYPE_NUMERICAL_NOTE; }
  static auto type_for(cudnnBackendBehaviorNote_t /*value*/) { return CUDNN_TYPE_BEHAVIOR_NOTE; }

  Descriptor& set_array(Attribute attribute, cudnnBackendAttributeType_t type, int64_t count, const void* values);
  // Returns the number of values. If `room` is 0, it only counts them.
  int64_t get_array(Attribute attribute, cudnnBackendAttributeType_t type, int64_t room, void* values) const;

  std::shared_ptr<State> state_;
};

}  // namespace cnnbench::cuda
