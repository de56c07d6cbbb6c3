#include "backend/xpu/kernels.h"

#include <cstring>

#include "backend/cpu/kernels/kernels.h"
#include "backend/onednn/primitive.h"
#include "backend/reference/reference.h"

namespace cnnbench::xpu {
namespace {

// Runs a kernel of the host on copies of the operands. It waits for the device.
Kernel on_host(const OpSignature& signature, const Kernel& kernel) {
  const auto bind = [=, &device = onednn::device()](const Operands& io) -> Task {
    const auto copies = std::make_shared<std::vector<std::vector<std::byte>>>();
    Operands host;
    for (const TensorType& type : signature.inputs) host.inputs.push_back(copies->emplace_back(type.bytes()).data());
    for (const TensorType& type : signature.outputs) host.outputs.push_back(copies->emplace_back(type.bytes()).data());
    return [=, &device, task = kernel.bind(host)](Stream& stream) {
      auto copy = copies->begin();
      for (void* input : io.inputs) {
        device.map(input, copy->size(),
                   [&](const std::byte* mapped) { std::memcpy(copy->data(), mapped, copy->size()); });
        ++copy;
      }
      task(stream);
      for (void* output : io.outputs) {
        device.map(output, copy->size(), [&](std::byte* mapped) { std::ranges::copy(*copy, mapped); });
        ++copy;
      }
    };
  };
  return {.name = "on the host", .bind = bind};
}

// Copies `count` channels of each row from one tensor to another. The addresses are those of the first channels.
Kernel copy_channels(const TensorType& from, const TensorType& to, int64_t count) {
  const auto desc = [&](const TensorType& type) {
    return onednn::Desc({type.rows(), count}, onednn::type_of(type.dtype), onednn::Dims{type.channels(), 1});
  };
  return onednn::reorder(desc(from), desc(to));
}

void* channel_of(void* tensor, DType dtype, int64_t channel) {
  return static_cast<std::byte*>(tensor) + channel * size_of(dtype);
}

Kernel slice(const Slice& op, const OpSignature& signature) {
  Kernel kernel = copy_channels(signature[op.kX], signature[op.kY], op.count);
  kernel.bind = [=, copy = kernel.bind](const Operands& io) {
    return copy({{channel_of(io[op.kX], signature[op.kX].dtype, op.first)}, io.outputs, io.scratch});
  };
  return kernel;
}

Kernel concat(const Concat& op, const OpSignature& signature) {
  const TensorType& y = signature[op.kY];
  const TensorType zeros{y.dtype, {y.rows(), std::max(op.zeros_before, op.zeros_after)}};
  Kernel kernel{.name = "oneDNN reorders"};
  for (const TensorType& part : signature.inputs)
    kernel.scratch_bytes = std::max(kernel.scratch_bytes, copy_channels(part, y, part.channels()).scratch_bytes);
  kernel.bind = [=](const Operands& io) {
    const dnnl::memory memory = onednn::device().allocate(zeros.bytes());
    onednn::device().map(memory.get_data_handle(), zeros.bytes(),
                         [&](std::byte* mapped) { std::memset(mapped, 0, zeros.bytes()); });
    std::vector<Task> tasks{[memory](Stream&) {}};  // The first task only keeps the zeros alive.
    int64_t first = 0;
    const auto append = [&](void* part, const TensorType& type, int64_t count) {
      void* to = channel_of(io[op.kY], y.dtype, std::exchange(first, first + count));
      if (count > 0) tasks.push_back(copy_channels(type, y, count).bind({{part}, {to}, io.scratch}));
    };
    append(memory.get_data_handle(), zeros, op.zeros_before);
    for (size_t i = 0; i < io.inputs.size(); ++i) append(io[In{i}], signature[In{i}], signature[In{i}].channels());
    append(memory.get_data_handle(), zeros, op.zeros_after);
    return in_sequence(tasks);
  };
  return kernel;
}

Kernel cast(const TensorType& from, DType to) {
  return onednn::reorder(onednn::plain_desc(from.shape, onednn::type_of(from.dtype)),
                         onednn::plain_desc(from.shape, onednn::type_of(to)));
}

// The host reads the condition.
Kernel select(const Select& op, const OpSignature& signature) {
  Kernel kernel = cast(signature[op.kY], signature[op.kY].dtype);
  kernel.bind = [op, copy = kernel.bind, &device = onednn::device()](const Operands& io) -> Task {
    return [=, &device, a = copy({{io[op.kA]}, io.outputs, io.scratch}),
            b = copy({{io[op.kB]}, io.outputs, io.scratch})](Stream& stream) {
      float condition = 0;
      device.map(io[op.kCondition], sizeof(float), [&](std::byte* mapped) { std::memcpy(&condition, mapped, 4); });
      (condition != 0 ? a : b)(stream);
    };
  };
  return kernel;
}

}  // namespace

std::optional<Kernel> kernel_for(const OpSignature& signature) {
  // oneDNN has no random numbers and no 64-bit types. Only counters and scalar factors use 64 bits.
  if (const auto kernel = signature.is<Dropout>() ? cpu::kernel_for(signature) : std::nullopt)
    return on_host(signature, *kernel);
  const auto is_wide = [](const TensorType& type) { return size_of(type.dtype) == 8; };
  if (!signature.is<ApplyGradients>() &&
      (std::ranges::any_of(signature.inputs, is_wide) || std::ranges::any_of(signature.outputs, is_wide)))
    return on_host(signature, reference::kernel_for(signature));
  if (signature.is<Cast>() && signature.inputs.size() == 1) return cast(signature[Cast::kX], signature.as<Cast>().to);
  if (signature.is<Slice>()) return slice(signature.as<Slice>(), signature);
  if (signature.is<Concat>()) return concat(signature.as<Concat>(), signature);
  if (signature.is<Select>()) return select(signature.as<Select>(), signature);
  return std::nullopt;
}

}  // namespace cnnbench::xpu
