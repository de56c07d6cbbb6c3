#pragma once

#include <absl/functional/function_ref.h>

#include "backend/kernel.h"

namespace cnnbench {

// Adds up device memory over the replicas of a job. It never averages: NCCL would divide each term first, in fp16 too.
class Collective {
 public:
  virtual ~Collective() = default;

  virtual std::string name() const = 0;
  // In place, in fp32 or fp16. All replicas run their tasks in the same order, and get the same bits.
  virtual Task all_reduce(void* data, const TensorType& type) = 0;
  // False if a task holds up its caller until the sum is there. It can then neither overlap other work nor be recorded.
  virtual bool is_queued() const { return true; }
};

// What a device's own library needs to make a Collective.
struct Membership {
  int rank;
  int size;
  // Gives every replica the text of the first.
  absl::FunctionRef<std::string(std::string)> share;
};

}  // namespace cnnbench
