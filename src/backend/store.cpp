#include "backend/store.h"

#include <algorithm>
#include <stdexcept>

#include "graph/memory_plan.h"

namespace cnnbench {

void StoreMap::add(const std::string& name, const TensorType& type) {
  const auto [entry, is_new] = entries_.try_emplace(name, Entry{type, bytes_});
  if (is_new) bytes_ += round_up(type.bytes(), kAlignment);
  if (entry->second.type != type) throw std::logic_error(name + " is stored as two different types");
}

void StoreMap::add_view(const std::string& name, const Shape& shape, const std::string& whole, int64_t first) {
  const Entry& parent = at(whole);
  const TensorType type{parent.type.dtype, shape};
  if (first + type.elements() > parent.type.elements()) throw std::logic_error(name + " ends outside " + whole);
  if (!entries_.try_emplace(name, Entry{type, parent.offset + first * size_of(type.dtype)}).second) {
    throw std::logic_error(name + " is stored twice");
  }
}

const StoreMap::Entry& StoreMap::at(const std::string& name) const {
  const auto entry = entries_.find(name);
  if (entry == entries_.end()) throw std::logic_error("nothing is stored as " + name);
  return entry->second;
}

Store::Store(Backend& backend, StoreMap map)
    : backend_(&backend), map_(std::move(map)), buffer_(backend.allocate(map_.bytes())) {}

void Store::fill(const std::string& name, std::span<const std::byte> period) {
  write(name, period);
  const int64_t bytes = map_.at(name).type.bytes();
  std::byte* start = locate(name, 0, bytes);
  for (int64_t done = std::ssize(period); done < bytes; done *= 2)
    backend_->copy(start + done, start, std::min(done, bytes - done));
}

void Store::for_each_chunk(const std::string& name, absl::FunctionRef<void(std::span<const float>)> visit) const {
  const int64_t size = map_.at(name).type.elements();
  std::vector<float> values;
  for (int64_t first = 0; first < size; first += kChunk) {
    values.resize(std::min(kChunk, size - first));
    read(name, std::span(values), first);
    visit(values);
  }
}

void Store::write_floats(const std::string& name, std::span<const float> values) {
  const DType dtype = map_.at(name).type.dtype;
  if (dtype == DType::kF32) return write(name, values);
  std::vector<std::byte> bytes(values.size() * size_of(dtype));
  store_elements(dtype, values, bytes.data());
  write(name, std::span(bytes));
}

std::vector<float> Store::read_floats(const std::string& name) const {
  const TensorType& type = map_.at(name).type;
  std::vector<std::byte> bytes(type.bytes());
  read(name, std::span(bytes));
  std::vector<float> values(type.elements());
  load_elements(type.dtype, bytes.data(), values);
  return values;
}

std::byte* Store::locate(const std::string& name, int64_t first, int64_t bytes) const {
  const StoreMap::Entry& entry = map_.at(name);
  const int64_t start = first * size_of(entry.type.dtype);
  if (start + bytes > entry.type.bytes()) throw std::logic_error("a copy passes the end of " + name);
  return data() + entry.offset + start;
}

}  // namespace cnnbench
