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
};

// Batches of real data. A thread of its own reads the next batches while the step runs. The batches are a
// pure function of the seed and the position, whatever the threads. In training, an undecodable picture's place goes to
// another example, so that nothing after it shifts.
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
  struct Slot {
    int64_t first_position;
    std::vector<Item> items;
    std::unique_ptr<Staging> staging;
    std::exception_ptr error;
  };
  static constexpr int kSlots = 2;

  void read_ahead();
  int64_t evaluated_at(int64_t position) const;
  void decode(int slot);
  bool evaluates() const { return options_.batches_in_pass > 0; }
  void decode_item(Item& item, int64_t position, Preprocessor& preprocessor, std::span<float> image) const;
  std::vector<float>& images_of(int slot) { return images_[slot % images_.size()]; }

  const Source* source_;
  LoaderOptions options_;
  Random random_;
  std::vector<Preprocessor> preprocessors_;  // By decoding thread.
  std::array<Slot, kSlots> slots_;
  // A batch for each slot if they are decoded ahead, else one for all. If they are staged, a picture for each thread.
  std::vector<std::vector<float>> images_;
  std::vector<int32_t> labels_;
  std::set<int64_t> skipped_;
  int64_t batches_taken_ = 0;

  std::counting_semaphore<> empty_slots_{kSlots};
  std::counting_semaphore<> full_slots_{0};
  std::atomic<bool> stopping_ = false;
  std::thread reader_;
};

}  // namespace cnnbench
