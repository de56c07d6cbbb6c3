#pragma once

// Runs one step of a model on weights and pictures that follow from a formula. known_values.tsv has the formula, and
// the values that the step must give.

#include "step/trainer.h"

namespace cnnbench {

using StepValues = std::map<std::string, double>;  // The keys are the columns of that table.

class KnownStep {
 public:
  struct Options {
    const Model* model;
    DType dtype = DType::kF32;
    bool makes_rewrites = false;      // Makes every rewrite that the back end has kernels for.
    bool takes_last_kernels = false;  // Uses each op's last candidate. On a CPU, that is our own convolution.
  };
  KnownStep(Backend& backend, const Options& options);

  // Its learning rate is 0, so every call must give the same bits.
  StepValues train();
  // Returns the norm of the logits in inference. It depends on earlier steps through the moving statistics.
  double infer();

  const Trainer& trainer() const { return trainer_; }

 private:
  Trainer trainer_;
  float loss_scale_;
};

StepValues known_values(const Model& model);

// Both name the first value that is too far off. The first is for fp32, and the second for tf32 and 16 bits.
std::optional<std::string> fault_in(const StepValues& values, const StepValues& expected);
std::optional<std::string> rough_fault_in(const StepValues& values, const StepValues& expected);

}  // namespace cnnbench
