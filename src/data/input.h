#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/random.h"
#include "base/staging.h"
#include "base/stopwatch.h"

namespace cnnbench {

// Valid until the next one is asked for.
struct Batch {
  std::span<const float> images;  // N, H, W, 3. Empty if they are the same as in the batch before.
  std::span<const int32_t> labels;
  const Staging* staged = nullptr;  // If not null, the pictures are here instead: as bytes, and already sent.
  double storage_wait_seconds = 0;  // The part of the wait for it that was not for decoding.
  Interval reading;
  Interval decoding;
};

// A stream of batches.
class Input {
 public:
  virtual ~Input() = default;
  virtual Batch next() = 0;
  // The examples that were left out so far because their pictures could not be decoded.
  virtual std::vector<int64_t> skipped_examples() const { return {}; }
};

// Of each global batch, which is the batches of all replicas in a row.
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
};

// As in tf_cnn_benchmarks: one batch of noise, not normalised, and new labels every step so that it cannot be learnt.
std::unique_ptr<Input> make_synthetic_input(const SyntheticOptions& options, Random random);

}  // namespace cnnbench
