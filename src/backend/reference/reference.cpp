#include "backend/reference/reference.h"

#include "backend/reference/attention.h"
#include "backend/reference/channels.h"
#include "backend/reference/fused_norm.h"
#include "backend/reference/primitives.h"
#include "backend/reference/quantized.h"
#include "backend/reference/training.h"

namespace cnnbench::reference {
namespace {

void run_op(const OpSignature& signature, const Operands& io) {
  Tensors t;
  for (size_t i = 0; i < io.inputs.size(); ++i) t.inputs.emplace_back(signature.inputs[i], io.inputs[i]);
  for (size_t i = 0; i < io.outputs.size(); ++i) t.outputs.emplace_back(signature.outputs[i], io.outputs[i]);
  std::visit(
      [&]<class O>(const O& op) {
        if constexpr (!kNeedsNoKernel<O>) run(op, t);
      },
      signature.op);
}

}  // namespace

Kernel kernel_for(const OpSignature& signature) { return host_kernel("reference", signature, run_op); }

}  // namespace cnnbench::reference
