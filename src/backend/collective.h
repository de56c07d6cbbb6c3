#pragma once

// A Collective runs an all-reduce on device memory across the replicas of a job.

#include <absl/functional/function_ref.h>

#include "backend/kernel.h"

namespace cnnbench {

// It only sums and never averages, because NCCL would divide each term before adding it, even in fp16.
class Collective {
 public:
  virtual ~Collective() = default;

  virtual std::string name() const = 0;
  // Sums in place, in fp32 or fp16. All replicas must run their tasks in the same order, and get identical results.
  virtual Task all_reduce(void* data, const TensorType& type) = 0;
  // False if a task blocks its caller until the sum is complete. Such a task cannot overlap with other work or be
  // recorded for replay.
  virtual bool is_queued() const { return true; }
};

// What a device's own library, such as NCCL, needs to create a Collective.
struct Membership {
  int rank;
  int size;
  // Broadcasts the first replica's string to all replicas.
  absl::FunctionRef<std::string(std::string)> share;
};

}  // namespace cnnbench
