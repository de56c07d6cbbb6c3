#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <vector>

#include <cudnn_graph.h>

namespace cnnbench::emulator {

// All that cuDNN was told about one descriptor.
struct Record {
  using Attribute = cudnnBackendAttributeName_t;

  template <class T>
  std::vector<T> all(Attribute attribute) const {
    const std::vector<std::byte>& bytes = values.at(attribute);
    std::vector<T> result(bytes.size() / sizeof(T));
    std::ranges::copy(bytes, reinterpret_cast<std::byte*>(result.data()));
    return result;
  }
  template <class T>
  T one(Attribute attribute) const {
    return all<T>(attribute).at(0);
  }
  const Record& part(Attribute attribute) const { return *parts.at(attribute).at(0); }

  cudnnBackendDescriptorType_t type;
  std::map<Attribute, std::vector<std::byte>> values;
  std::map<Attribute, std::vector<std::shared_ptr<Record>>> parts;
  bool is_loaded = false;  // Of a plan: its kernels are loaded as it first runs.
};

// Does what a graph of operations says, on the memory that a variant pack gives. With `tf32`, fp32 convolutions first
// round their inputs as tensor cores do.
void interpret(const Record& graph, const Record& pack, bool tf32);

}  // namespace cnnbench::emulator
