#pragma once

// Loads batches of real data. A thread reads the next batches while the step runs. Their pictures form one queue, from
// which each decoding thread takes the next. So while one thread decodes a huge picture, the others go on with later
// batches:
//
//   batch    1                 2                 3
//   queue  [ a  HUGE  b  c ] [ d  e  f  g ] [ h  i  j  k ]
//   thread   0   1    0  0     0  0  0  0     0  1  0  1

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "data/input.h"
#include "data/order.h"
#include "data/pictures/trait_counts.h"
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
    Traits traits;
    // The examples that were tried for this place before, each with the reason for its rejection.
    std::vector<std::pair<int64_t, std::string>> rejects;
    std::exception_ptr error;
  };
  // A batch on its way from the reader through the decoders to the step.
  struct Slot {
    int64_t first_position;
    std::vector<Item> items;
    int64_t undecoded;
    std::unique_ptr<float[]> images;  // Its pages take no memory until they are written.
    std::unique_ptr<Staging> staging;
    std::exception_ptr error;
    Interval reading;
    Interval decoding;
  };
  struct Decoder {
    Preprocessor preprocessor;
    std::vector<float> unrounded;  // One picture, for staging.
  };
  using Lock = std::unique_lock<std::mutex>;

  static int64_t slots_for(const LoaderOptions& options);
  bool evaluates() const { return options_.batches_in_pass > 0; }
  // `number` counts the examples that this replica takes, starting at its first.
  int64_t position_of(int64_t number) const;
  int64_t evaluated_at(int64_t position) const;
  Slot& slot_of(int64_t batch) { return slots_[batch % slots_.size()]; }

  ReadAhead make_read_ahead() const;
  void read_batches();
  void read_batch(ReadAhead& stream, Slot& slot) const;

  bool has_queued_picture() const { return pictures_taken_ < batches_read_ * options_.batch; }
  // Takes the next picture from the queue, and releases `lock` while it decodes. If `images` is not null, it replaces
  // the images of the picture's slot.
  void decode_next(Lock& lock, Decoder& decoder, float* images);
  void decode_item(Item& item, int64_t position, Preprocessor& preprocessor, std::span<float> image) const;
  void decode_privately(Decoder& decoder);
  void decode_on_pool(int64_t batch);
  void take_notes(const Slot& slot);

  const Source* source_;
  LoaderOptions options_;
  Random random_;
  std::vector<Decoder> decoders_;  // By thread.
  std::vector<Slot> slots_;

  // Only the caller of next() uses these.
  std::vector<int32_t> labels_;
  std::vector<int64_t> indexes_;
  std::vector<std::string> faults_;
  std::set<int64_t> skipped_;
  std::optional<TraitCounts> traits_ = TraitCounts();  // Empty once the user has been told.
  int64_t batches_given_ = 0;
  double decoded_until_ = 0;

  std::mutex mutex_;
  std::condition_variable has_free_slot_;
  std::condition_variable has_work_;
  std::condition_variable has_batch_;
  int64_t batches_freed_ = 0;
  int64_t batches_read_ = 0;
  int64_t pictures_taken_ = 0;
  int large_in_work_ = 0;
  bool stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace cnnbench
