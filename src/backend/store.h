#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "backend/backend.h"

namespace cnnbench {

// Where each named tensor lies within a Store.
class StoreMap {
 public:
  struct Entry {
    TensorType type;
    int64_t offset;
  };

  // Does nothing if the name is there already, with this type.
  void add(const std::string& name, const TensorType& type);
  // A name for a slice of `whole`, starting at its element `first`.
  void add_view(const std::string& name, const Shape& shape, const std::string& whole, int64_t first);

  const Entry& at(const std::string& name) const;
  int64_t bytes() const { return bytes_; }

 private:
  std::map<std::string, Entry> entries_;
  int64_t bytes_ = 0;
};

// The tensors that outlast a step, in one buffer: weights, optimiser state, inputs and results. Several Programs may
// share it. It starts out as zeros.
class Store {
 public:
  Store(Backend& backend, StoreMap map);

  const StoreMap& map() const { return map_; }
  std::byte* data() const { return buffer_.get(); }

  // These copy elements as they are, from element `first` of the tensor on.
  template <class T>
  void write(const std::string& name, std::span<T> values, int64_t first = 0) {
    backend_->upload(locate(name, first, values.size_bytes()), values.data(), values.size_bytes());
  }
  template <class T>
  void read(const std::string& name, std::span<T> values, int64_t first = 0) const {
    backend_->download(values.data(), locate(name, first, values.size_bytes()), values.size_bytes());
  }

  // A whole tensor of any type, converted.
  std::vector<float> read_floats(const std::string& name) const;

 private:
  std::byte* locate(const std::string& name, int64_t first, int64_t bytes) const;

  Backend* backend_;
  StoreMap map_;
  Buffer buffer_;
};

}  // namespace cnnbench
