#pragma once

#include <memory>

#include "backend/program.h"
#include "base/stopwatch.h"
#include "results/record.h"

namespace cnnbench {

inline constexpr const char* kAllReduce = "AllReduce";  // The op type of a bucket's launch.

// A slice of the arena of gradients, in elements.
struct Bucket {
  int64_t first;
  int64_t count;
};

// In the order that the backward pass fills them. They shrink towards the end, where nothing is left to hide them.
std::vector<Bucket> cut_into_buckets(int64_t elements);

// Of a step that ran launch by launch, in which nothing hides a transfer.
double transfer_seconds(const Program& step, std::span<const double> launch_seconds);

// When each bucket was complete in such a step, whether or not it was sent.
std::vector<BucketRecord> bucket_records(const Program& step, const StoreMap& store,
                                         std::span<const double> launch_seconds);

// Makes a training step add up its gradients over the replicas, each bucket as soon as it is complete.
class Exchange {
 public:
  explicit Exchange(std::unique_ptr<Collective> collective) : collective_(std::move(collective)) {}

  // If `store` has kCompactGradients, they travel through that. The Exchange must outlive the program.
  void add_to(Program& step, const StoreMap& store, const Backend& backend);

  const Collective& collective() const { return *collective_; }
  // How long the last step's update waited after its backward pass.
  double exposed_seconds() const { return exposed_seconds_; }

 private:
  std::unique_ptr<Collective> collective_;
  Stopwatch since_backward_pass_;
  double exposed_seconds_ = 0;
  Work start_waiting_ = [this] { since_backward_pass_ = {}; };
  Work stop_waiting_ = [this] { exposed_seconds_ = since_backward_pass_.seconds(); };
};

}  // namespace cnnbench
