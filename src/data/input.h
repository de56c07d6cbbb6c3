#pragma once

// Declares the stream of batches that feeds a run, and its synthetic implementation.

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/random.h"
#include "base/stopwatch.h"
#include "device/staging.h"

namespace cnnbench {

// A batch is valid until the next one is requested. Its staging buffer is left alone until the one after that.
struct Batch {
  std::span<const float> images;  // N, H, W, 3. Empty if the images are the same as in the previous step.
  std::span<const int32_t> labels;
  const Staging* staged = nullptr;  // If not null, it holds the pictures instead, as bytes that were already sent.
  double storage_wait_seconds = 0;  // The part of the wait for this batch that was not spent on decoding.
  Interval reading;
  Interval decoding;
  // For real data, the number of each example in its source, and why its picture could not be decoded if it could not.
  std::span<const int64_t> indexes;
  std::span<const std::string> faults;
};

// A stream of batches.
class Input {
 public:
  virtual ~Input() = default;
  virtual Batch next() = 0;
  // The examples that were left out so far because their pictures could not be decoded.
  virtual std::vector<int64_t> skipped_examples() const { return {}; }
};

// Describes one replica's share of each global batch, which is the concatenation of all replicas' batches.
struct BatchShare {
  int64_t index = 0;
  int64_t count = 1;
};

struct SyntheticOptions {
  int64_t batch;
  int64_t image_size;
  int64_t classes;
  int64_t first_position = 0;  // The number of examples that were consumed before.
  BatchShare share;
  int64_t parts = 1;  // Each part of a step has its own noise, as each replica has.
};

// As in tf_cnn_benchmarks, this repeats one batch of noise, which is not normalised. The labels change every step, so
// that the batch cannot be learnt.
std::unique_ptr<Input> make_synthetic_input(const SyntheticOptions& options, Random random);

}  // namespace cnnbench
