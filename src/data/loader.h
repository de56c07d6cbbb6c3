#pragma once

// Loads batches of real data. While the step runs, a thread reads the next batches, and private threads may decode
// them.

#include <atomic>
#include <exception>
#include <functional>
#include <semaphore>
#include <set>
#include <thread>
#include <vector>

#include "data/input.h"
#include "data/order.h"
#include "data/preprocess.h"
#include "data/read_ahead.h"

namespace cnnbench {

inline constexpr int32_t kNoLabel = -1;

struct LoaderOptions {
  int64_t batch;
  Preprocessing preprocessing;
  int64_t first_position = 0;  // The number of examples that were consumed before.
  BatchShare share;
  // The number of threads that decode while the step runs. With 0, next() decodes on the caller's pool. That is best if
  // the step uses every core, because a thread that loses its core delays all the others at the next barrier.
  int private_threads = 0;
  // If not 0, the batches are for evaluation. The examples come in order, and start again after this many batches. A
  // place with no example, or with one that cannot be decoded, gets kNoLabel.
  int64_t batches_in_pass = 0;
  // If set, the pictures are rounded to bytes, not normalised, and go to a device through the staging buffers that this
  // function creates.
  std::function<std::unique_ptr<Staging>(int64_t bytes)> make_staging;
  // The step's input buffer, if it is in host memory. Without private threads, pictures are decoded directly into it.
  std::span<float> destination;
};

// The batches depend only on the seed and the position, not on the threads. In training, another example replaces a
// picture that cannot be decoded, so that later examples keep their positions.
class Loader : public Input {
 public:
  Loader(const Source& source, const LoaderOptions& options, Random random);
  ~Loader() override;

  // Rethrows any error from reading this batch.
  Batch next() override;
  std::vector<int64_t> skipped_examples() const override { return {skipped_.begin(), skipped_.end()}; }

  // Returns the memory that a loader needs on the device that it feeds, for pictures of typical size.
  static int64_t planned_bytes(const LoaderOptions& options);

 private:
  struct Item {
    int64_t index;
    Example example;
    // The examples that were tried for this place before, each with the reason for its rejection.
    std::vector<std::pair<int64_t, std::string>> rejects;
  };
  // A batch on its way from the reader through the decoder to the step.
  struct Slot {
    int64_t first_position;
    std::vector<Item> items;
    std::vector<float> images;
    std::unique_ptr<Staging> staging;
    std::exception_ptr error;
    Interval reading;
    Interval decoding;
  };
  struct Decoder {
    Preprocessor preprocessor;
    std::vector<float> unrounded;  // One picture, for staging.
  };
  using Semaphore = std::counting_semaphore<>;

  // Each stage of the pipeline has one slot.
  static int slots_for(const LoaderOptions& options) { return options.private_threads > 0 ? 3 : 2; }
  bool evaluates() const { return options_.batches_in_pass > 0; }
  // `number` counts the examples that this replica takes, starting at its first.
  int64_t position_of(int64_t number) const;
  int64_t evaluated_at(int64_t position) const;
  ReadAhead make_read_ahead() const;
  // Loops until the loader ends: takes a slot from one queue, works on it, and adds it to the next queue.
  void serve(Semaphore& from, absl::FunctionRef<void(Slot&, int64_t count)> work, Semaphore& to);
  void read_batches();
  void decode_batches();
  std::span<float> images_of(Slot& slot) const { return slot.images.empty() ? options_.destination : slot.images; }
  void decode(Slot& slot);
  void decode_item(Item& item, int64_t position, Preprocessor& preprocessor, std::span<float> image) const;

  const Source* source_;
  LoaderOptions options_;
  Random random_;
  std::vector<Decoder> decoders_;  // By thread.
  std::vector<Slot> slots_;
  std::vector<int32_t> labels_;
  std::set<int64_t> skipped_;
  int64_t batches_taken_ = 0;

  Semaphore empty_slots_{std::ssize(slots_)};
  Semaphore read_slots_{0};
  Semaphore decoded_slots_{0};
  std::atomic<bool> stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace cnnbench
