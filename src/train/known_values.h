#pragma once

#include "train/trainer.h"

// One step of each model on weights and pictures that follow from a formula. known_values.tsv has the formula and what
// the step must give.
namespace cnnbench {

using StepValues = std::map<std::string, double>;  // By column of that table.

class KnownStep {
 public:
  struct Options {
    const Model* model;
    DType dtype = DType::kF32;
    bool makes_rewrites = false;      // All that the back end has kernels for.
    bool takes_last_kernels = false;  // Rather than the first. On a CPU, that makes every convolution our own.
  };
  KnownStep(Backend& backend, const Options& options);

  // Its learning rate is 0, so every call must give the same bits.
  StepValues train();
  // The norm of the logits in inference, which depends on the steps before through the moving statistics.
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
