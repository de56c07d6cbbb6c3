#include "data/loader.h"

#include <algorithm>

#include "base/error.h"
#include "base/host.h"
#include "base/parallel.h"
#include "base/stopwatch.h"
#include "base/tensor_type.h"

namespace cnnbench {
namespace {

constexpr size_t kMaxRedraws = 100;
constexpr size_t kShortestStretch = 64;
// A JPEG of this size takes as long as ten usual ones, and the largest take as long as kPicturesPerHuge.
constexpr size_t kLargePictureBytes = 1 << 20;
constexpr int64_t kPicturesPerHuge = 256;

// Without trimming, every place in a batch would in time keep a buffer for the largest picture of the set.
void trim(std::string& picture) {
  if (picture.capacity() > std::max<size_t>(4 * picture.size(), 1 << 19)) picture.shrink_to_fit();
}

}  // namespace

Loader::Loader(const Source& source, const LoaderOptions& options, Random random)
    : source_(&source),
      options_(options),
      random_(random),
      slots_(slots_for(options)),
      labels_(options.batch),
      indexes_(options.batch),
      faults_(options.batch) {
  const int64_t size = options.preprocessing.values_per_image();
  if (options.make_staging) options_.preprocessing.normalization = kUnchanged;
  for (Slot& slot : slots_) {
    slot.items.resize(options.batch);
    if (options.make_staging) {
      slot.staging = options.make_staging(options.batch * size);
    } else {
      slot.images = std::make_unique_for_overwrite<float[]>(options.batch * size);
    }
  }
  decoders_.assign(options.private_threads > 0 ? options.private_threads : thread_count(),
                   {Preprocessor(options_.preprocessing), std::vector<float>(options.make_staging ? size : 0)});
  threads_.emplace_back(&Loader::read_batches, this);
  for (int i = 0; i < options.private_threads; ++i)
    threads_.emplace_back([this, i] { decode_privately(decoders_[i]); });
}

Loader::~Loader() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  has_free_slot_.notify_all();
  has_work_.notify_all();
}

// Each stage of the pipeline has a slot. Further ones keep the other threads busy while one has a huge picture, as far
// as a budget of memory allows.
int64_t Loader::slots_for(const LoaderOptions& options) {
  constexpr int64_t kMostSlots = 64;
  const int64_t stages = 2 + (options.private_threads > 0 ? 1 : 0) + (options.make_staging ? 1 : 0);
  const int64_t others = options.private_threads > 0 ? options.private_threads : thread_count() - 1;
  const int64_t batch_values = options.batch * options.preprocessing.values_per_image();
  const int64_t affordable =
      options.make_staging ? (400 << 20) / batch_values : (128 << 20) / sizeof(float) / batch_values;
  const int64_t wanted = stages - 1 + divide_up(others * kPicturesPerHuge, options.batch);
  return std::clamp(std::min(wanted, affordable), stages, kMostSlots);
}

int64_t Loader::planned_bytes(const LoaderOptions& options) {
  const int64_t places = slots_for(options) * options.batch, values = options.preprocessing.values_per_image();
  if (options.make_staging) return places * values;
  const int64_t typical_picture = options.preprocessing.pipeline == Pipeline::kCifar ? 4'000 : 200'000;
  // The compute threads fill the slots' images only while they wait for a large picture.
  const int64_t images = options.private_threads > 0 ? places : options.batch;
  return places * typical_picture + images * values * sizeof(float);
}

int64_t Loader::position_of(int64_t number) const {
  const auto [index, count] = options_.share;
  return options_.first_position + (number / options_.batch * count + index) * options_.batch + number % options_.batch;
}

// A short pass is spread over the whole set, whose first examples may all be of one class.
int64_t Loader::evaluated_at(int64_t position) const {
  const int64_t places = options_.batches_in_pass * options_.share.count * options_.batch;
  return position % places * std::max(source_->size(), places) / places;
}

// A stretch is a whole window of the order if that gives sequential reads, and two windows fit in the page cache.
ReadAhead Loader::make_read_ahead() const {
  const bool by_window = !evaluates() && source_->is_packed() &&
                         2 * Order::kWindow * (source_->stored_bytes() / source_->size()) < available_memory_bytes();
  return {*source_, [this, by_window, order = Order(source_->size(), random_ / "order"),
                     number = int64_t{0}](std::vector<int64_t>& stretch) mutable {
            const int64_t end = by_window ? order.window_end(position_of(number)) : 0;
            while (position_of(number) < end || stretch.size() < kShortestStretch) {
              const int64_t position = position_of(number++);
              stretch.push_back(evaluates() ? evaluated_at(position) : order.at(position));
            }
          }};
}

void Loader::read_batches() {
  ReadAhead stream = make_read_ahead();
  for (Lock lock(mutex_);;) {
    has_free_slot_.wait(lock, [&] { return stopping_ || batches_read_ < batches_freed_ + std::ssize(slots_); });
    if (stopping_) return;
    Slot& slot = slot_of(batches_read_);
    slot.first_position = position_of(batches_read_ * options_.batch);
    lock.unlock();
    read_batch(stream, slot);
    lock.lock();
    ++batches_read_;
    has_work_.notify_all();
    has_batch_.notify_all();
  }
}

void Loader::read_batch(ReadAhead& stream, Slot& slot) const {
  const Stopwatch stopwatch;
  for (Item& item : slot.items) item.example.label = kNoLabel;
  try {
    for (Item& item : slot.items) {
      item.index = stream.next();
      if (item.index < source_->size()) source_->read(item.index, item.example);
      trim(item.example.picture);
    }
  } catch (...) {
    slot.error = std::current_exception();
  }
  slot.undecoded = options_.batch;
  slot.reading = stopwatch.interval();
}

void Loader::decode_next(Lock& lock, Decoder& decoder, float* images) {
  const int64_t place = pictures_taken_ % options_.batch, size = options_.preprocessing.values_per_image();
  Slot& slot = slot_of(pictures_taken_++ / options_.batch);
  Item& item = slot.items[place];
  if (place == 0) slot.decoding.start = seconds_now();
  const int large = item.example.picture.size() >= kLargePictureBytes ? 1 : 0;
  large_in_work_ += large;
  const auto without_lock = [&](absl::FunctionRef<void()> work) {
    lock.unlock();
    try {
      work();
    } catch (...) {
      item.error = std::current_exception();
    }
    lock.lock();
  };

  if (images == nullptr) images = slot.images.get();
  const std::span image = slot.staging ? std::span(decoder.unrounded) : std::span(&images[place * size], size);
  if (!slot.error) {
    without_lock([&] {
      decode_item(item, slot.first_position + place, decoder.preprocessor, image);
      if (slot.staging) round_to_bytes(image, &slot.staging->bytes()[place * size]);
    });
  }
  large_in_work_ -= large;
  if (large > 0) has_work_.notify_all();
  if (slot.undecoded == 1 && slot.staging) without_lock([&] { slot.staging->send(); });
  if (--slot.undecoded > 0) return;
  slot.decoding.end = seconds_now();
  has_batch_.notify_all();
}

void Loader::decode_privately(Decoder& decoder) {
  set_thread_count(1);
  for (Lock lock(mutex_);; decode_next(lock, decoder, nullptr)) {
    has_work_.wait(lock, [&] { return stopping_ || has_queued_picture(); });
    if (stopping_) return;
  }
}

// The threads go beyond the batch only while they would otherwise wait for a large picture.
void Loader::decode_on_pool(int64_t batch) {
  const int64_t end = (batch + 1) * options_.batch, size = options_.preprocessing.values_per_image();
  const int64_t decoded_before = std::min(pictures_taken_, end) - batch * options_.batch;
  const float* early = slot_of(batch).images.get();
  float* destination = options_.destination.data();
  parallel_for(decoded_before * size, [&](Part part) {
    if (early != nullptr && destination != nullptr)
      std::copy(early + part.begin, early + part.end, destination + part.begin);
    for (Lock lock(mutex_);;) {
      const auto is_finished = [&] { return pictures_taken_ >= end && large_in_work_ == 0; };
      has_work_.wait(lock, [&] { return is_finished() || has_queued_picture(); });
      if (is_finished()) return;
      decode_next(lock, decoders_[part.index], pictures_taken_ < end ? destination : nullptr);
    }
  });
}

void Loader::decode_item(Item& item, int64_t position, Preprocessor& preprocessor, std::span<float> image) const {
  item.rejects.clear();
  while (item.example.label != kNoLabel) {
    try {
      evaluates() ? preprocessor.for_evaluation(item.example, item.index, image)
                  : preprocessor.for_training(item.example, position, random_ / "augment" / position, image);
      item.traits = preprocessor.traits();
      return;
    } catch (const BadPicture& error) {
      item.rejects.emplace_back(item.index, error.what());
    }
    if (evaluates()) {
      item.example.label = kNoLabel;
      return;
    }
    if (item.rejects.size() == kMaxRedraws) {
      throw UserError("{} pictures in a row cannot be decoded, such as the one in {}: {}.", kMaxRedraws,
                      source_->locate(item.index), item.rejects.back().second);
    }
    item.index = (random_ / "redraw" / position / item.rejects.size()).below(source_->size());
    source_->read(item.index, item.example);
  }
}

void Loader::take_notes(const Slot& slot) {
  for (int64_t i = 0; i < options_.batch; ++i) {
    const Item& item = slot.items[i];
    if (item.error) std::rethrow_exception(item.error);
    labels_[i] = item.example.label;
    indexes_[i] = item.index;
    faults_[i] = labels_[i] == kNoLabel && !item.rejects.empty() ? item.rejects.back().second : "";
    if (traits_ && labels_[i] != kNoLabel && traits_->pictures < source_->size()) traits_->add(item.traits);
    for (const auto& [index, why] : item.rejects) {
      if (skipped_.insert(index).second)
        print_own_notice(fmt::format("skipping the picture in {}: {}.", source_->locate(index), why));
    }
  }
  constexpr int64_t kFairSample = 100;
  if (!traits_ ||
      traits_->pictures + std::ssize(skipped_) < std::min(source_->size() / options_.share.count, kFairSample))
    return;
  const std::vector<std::string> warnings = traits_->warnings(options_.preprocessing.appearance);
  for (const std::string& warning : warnings) print_notice(warning);
  if (!warnings.empty()) traits_.reset();
}

Batch Loader::next() {
  const int64_t batch = batches_given_++;
  Slot& slot = slot_of(batch);
  const bool decodes_ahead = options_.private_threads > 0;
  const Stopwatch stopwatch;
  {
    Lock lock(mutex_);
    batches_freed_ = slot.staging ? std::max<int64_t>(batch - 1, 0) : batch;  // A device may still be copying it.
    has_free_slot_.notify_one();
    has_batch_.wait(lock, [&] { return batches_read_ > batch && (!decodes_ahead || slot.undecoded == 0); });
  }
  const double waited = stopwatch.seconds();
  if (slot.error) std::rethrow_exception(slot.error);
  if (!decodes_ahead) decode_on_pool(batch);
  take_notes(slot);

  // Batches overlap, so each is charged only with the time after the one before.
  const Interval decoding{std::max(slot.decoding.start, decoded_until_), std::max(slot.decoding.end, decoded_until_)};
  decoded_until_ = decoding.end;
  // Where reading and decoding overlap, the slower one sets the pace.
  const bool is_for_storage = !decodes_ahead || slot.reading.seconds() > decoding.seconds();
  const size_t values = slot.staging ? 0 : options_.batch * options_.preprocessing.values_per_image();
  const bool is_delivered = !decodes_ahead && !options_.destination.empty();
  return {{is_delivered ? options_.destination.data() : slot.images.get(), values},
          labels_,
          slot.staging.get(),
          is_for_storage ? waited : 0,
          slot.reading,
          decoding,
          indexes_,
          faults_};
}

}  // namespace cnnbench
