#include "backend/reference/reference.h"

#include "backend/reference/ops.h"

namespace cnnbench::reference {
namespace {

std::vector<Tensor> tensors(const Types& types, const std::vector<void*>& addresses) {
  std::vector<Tensor> result;
  result.reserve(types.size());
  for (size_t i = 0; i < types.size(); ++i) result.emplace_back(types[i], addresses[i]);
  return result;
}

void run_region(const Region& region, const Operands& operands) {
  const std::vector<Tensor> in = tensors(region.inputs, operands.inputs);
  const std::vector<Tensor> out = tensors(region.outputs, operands.outputs);
  std::visit([&](const auto& op) { run(op, in, out); }, region.op);
}

}  // namespace

std::vector<double> Tensor::values() const {
  std::vector<double> result(size());
  for (int64_t i = 0; i < std::ssize(result); ++i) result[i] = (*this)[i];
  return result;
}

void Tensor::set_all(const std::vector<double>& values) const {
  for (int64_t i = 0; i < std::ssize(values); ++i) set(i, values[i]);
}

Kernel kernel_for(const Region& region) { return host_kernel("reference", region, run_region); }

}  // namespace cnnbench::reference
