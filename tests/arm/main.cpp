// Runs the kernel trials of 'cnnbench check' with every candidate. The argument is the instruction set to expect.

#include <algorithm>

#include <fmt/format.h>

#include "backend/candidates.h"
#include "base/parallel.h"
#include "check/trials.h"

int main(int /*argc*/, char** argv) {
  using namespace cnnbench;
  set_thread_count(3);
  const auto backend = make_cpu_backend(KernelSet::kTuned);
  const std::string found = backend->facts().at("instruction_set");
  const bool has_bf16 = backend->has_arithmetic_for(DType::kBF16);
  fmt::print("The kernels use {}, {} bf16 arithmetic.\n", found, has_bf16 ? "with" : "without");
  if (found != argv[1] || has_bf16 != found.ends_with("BF16")) return 1;

  int trials = 0, faults = 0;
  for (const DType dtype : {DType::kF32, DType::kBF16, DType::kF16}) {
    for (const Trial& trial : kernel_trials({dtype})) {
      const bool needs_onednn = std::ranges::any_of(trial.graph.nodes(), [&](const Node& node) {
        const OpSignature signature = signature_of(trial.graph, node);
        if (signature.is<Unary, Reduce, BatchedProduct, Transpose>()) return true;
        return !signature.is<View>() &&
               std::ranges::count(candidates_for(signature, *backend), "decomposed", &Candidate::name) > 0;
      });
      if (needs_onednn || is_skipped(*backend, trial)) continue;
      ++trials;
      if (const auto fault = fault_in(*backend, trial))
        ++faults, fmt::print("{} in {}: {}\n", trial.name, name_of(dtype), *fault);
    }
  }
  fmt::print("{} of {} trials failed.\n", faults, trials);
  return faults > 0 || trials == 0 ? 1 : 0;
}
