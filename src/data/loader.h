#pragma once

#include <array>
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
  // Threads that decode while the step runs. With none, next() decodes on the caller's pool: right where the step
  // uses every core, since a thread that loses its core holds up all the others at the next barrier.
  int private_threads = 0;
  // If not 0, the batches are for evaluation: the examples in order, starting again after this many batches. A place
  // with no example, or with one that cannot be decoded, gets kNoLabel.
  int64_t batches_in_pass = 0;
  // If set, the pictures are rounded to bytes rather than normalised, and go to a device in what this makes.
  std::function<std::unique_ptr<Staging>(int64_t bytes)> make_staging;
  // Where the step takes its pictures from, if that is in the host's memory. Without private threads, they are decoded
  // straight into it.
  std::span<float> destination;
};

// Batches of real data. While the step runs, a thread reads the next batches, and private threads may decode them. The
// batches are a pure function of the seed and the position, whatever the threads. In training, an undecodable picture's
// place goes to another example, so that nothing after it shifts.
class Loader : public Input {
 public:
  Loader(const Source& source, const LoaderOptions& options, Random random);
  ~Loader() override;

  // Rethrows what went wrong in reading this batch.
  Batch next() override;
  std::vector<int64_t> skipped_examples() const override { return {skipped_.begin(), skipped_.end()}; }

  // What a loader holds on the device that it feeds, for pictures of the usual size.
  static int64_t planned_bytes(const LoaderOptions& options);

 private:
  struct Item {
    int64_t index;
    Example example;
    std::vector<std::pair<int64_t, std::string>> rejects;  // The examples that had this place before, and why not now.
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

  // One for each stage.
  static int slots_for(const LoaderOptions& options) { return options.private_threads > 0 ? 3 : 2; }
  bool evaluates() const { return options_.batches_in_pass > 0; }
  // Of the examples that this replica takes, counted from its first.
  int64_t position_of(int64_t number) const;
  int64_t evaluated_at(int64_t position) const;
  ReadAhead make_read_ahead() const;
  // Until the loader ends: takes a slot from one queue, works on it, and adds it to the next.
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

  Semaphore empty_slots_;
  Semaphore read_slots_{0};
  Semaphore decoded_slots_{0};
  std::atomic<bool> stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace cnnbench
