#pragma once

// A Store keeps the named tensors that outlive a step in one device buffer: weights, optimiser state, inputs and
// results. A StoreMap gives the offset of each tensor in that buffer.

#include <map>
#include <span>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>

#include "backend/backend.h"

namespace cnnbench {

class StoreMap {
 public:
  struct Entry {
    TensorType type;
    int64_t offset;
  };

  // Does nothing if the name already exists with this type.
  void add(const std::string& name, const TensorType& type);
  // Gives a name to the slice of `whole` that starts at element `first`.
  void add_view(const std::string& name, const Shape& shape, const std::string& whole, int64_t first);

  bool contains(const std::string& name) const { return entries_.contains(name); }
  const Entry& at(const std::string& name) const;
  int64_t bytes() const { return bytes_; }

 private:
  std::map<std::string, Entry> entries_;
  int64_t bytes_ = 0;
};

// Several Programs may share one Store. A newly allocated Store is filled with zeros.
class Store {
 public:
  Store(Backend& backend, StoreMap map);
  // Uses an existing buffer, and keeps its contents.
  Store(Backend& backend, StoreMap map, Buffer buffer)
      : backend_(&backend), map_(std::move(map)), buffer_(std::move(buffer)) {}

  const StoreMap& map() const { return map_; }
  std::byte* data() const { return buffer_.get(); }

  // These copy elements without conversion, starting at element `first` of the tensor.
  template <class T>
  void write(const std::string& name, std::span<T> values, int64_t first = 0) {
    backend_->upload(locate(name, first, values.size_bytes()), values.data(), values.size_bytes());
  }
  template <class T>
  void read(const std::string& name, std::span<T> values, int64_t first = 0) const {
    backend_->download(values.data(), locate(name, first, values.size_bytes()), values.size_bytes());
  }

  // Both tensors must have the same size.
  void copy(const std::string& to, const std::string& from) {
    const int64_t bytes = map_.at(from).type.bytes();
    backend_->copy(locate(to, 0, bytes), locate(from, 0, bytes), bytes);
  }
  // Fills a tensor by repeating `period`. The copies run on the device, and each one doubles the filled part.
  void fill(const std::string& name, std::span<const std::byte> period);

  void write(const std::string& name, const Staging& staged) { staged.deliver(locate(name, 0, 0)); }

  // These go through a mailbox.
  template <class T>
  void post(Mailbox& mailbox, const std::string& name, std::span<T> values) {
    mailbox.post(locate(name, 0, values.size_bytes()), values.data(), values.size_bytes());
  }
  template <class T>
  void fetch(Mailbox& mailbox, const std::string& name, T& value) const {
    mailbox.fetch(&value, locate(name, 0, sizeof(T)), sizeof(T));
  }

  template <class T>
  void set(const std::string& name, T value) {
    write(name, std::span(&value, 1));
  }
  template <class T>
  T get(const std::string& name) const {
    T value{};
    read(name, std::span(&value, 1));
    return value;
  }

  // The number of elements to copy at a time. A host copy of a whole dense layer would raise the peak memory.
  static constexpr int64_t kChunk = 1 << 18;
  // Reads an fp32 tensor one chunk at a time.
  void for_each_chunk(const std::string& name, absl::FunctionRef<void(std::span<const float>)> visit) const;

  // These copy the whole store as raw bytes.
  void copy_to(std::string& bytes) const {
    bytes.resize(map_.bytes());
    backend_->download(bytes.data(), data(), bytes.size());
  }
  void copy_from(std::string_view bytes) { backend_->upload(data(), bytes.data(), bytes.size()); }

  // These read and write a whole tensor of any type as floats.
  void write_floats(const std::string& name, std::span<const float> values);
  std::vector<float> read_floats(const std::string& name) const;

 private:
  std::byte* locate(const std::string& name, int64_t first, int64_t bytes) const;

  Backend* backend_;
  StoreMap map_;
  Buffer buffer_;
};

}  // namespace cnnbench
