#include "data/loader.h"

#include <algorithm>

#include "base/error.h"
#include "base/host.h"
#include "base/parallel.h"
#include "base/stopwatch.h"

namespace cnnbench {
namespace {

constexpr size_t kMaxRedraws = 100;
constexpr size_t kShortestStretch = 64;

// Without trimming, every place in a batch would in time keep a buffer for the largest picture of the set.
void trim(std::string& picture) {
  if (picture.capacity() > std::max<size_t>(4 * picture.size(), 1 << 19)) picture.shrink_to_fit();
}

}  // namespace

Loader::Loader(const Source& source, const LoaderOptions& options, Random random)
    : source_(&source), options_(options), random_(random), slots_(slots_for(options)), labels_(options.batch) {
  const int64_t size = options.preprocessing.values_per_image();
  const bool decodes_ahead = options.private_threads > 0;
  if (options.make_staging) options_.preprocessing.normalization = kUnchanged;
  for (Slot& slot : slots_) {
    slot.items.resize(options.batch);
    if (options.make_staging) {
      slot.staging = options.make_staging(options.batch * size);
    } else if (decodes_ahead || options.destination.empty()) {
      slot.images.resize(options.batch * size);
    }
  }
  decoders_.assign(decodes_ahead ? options.private_threads : thread_count(),
                   {Preprocessor(options_.preprocessing), std::vector<float>(options.make_staging ? size : 0)});
  threads_.emplace_back(&Loader::read_batches, this);
  if (decodes_ahead) threads_.emplace_back(&Loader::decode_batches, this);
}

Loader::~Loader() {
  stopping_ = true;
  empty_slots_.release();
  read_slots_.release();
}

int64_t Loader::planned_bytes(const LoaderOptions& options) {
  const int64_t places = slots_for(options) * options.batch, values = options.preprocessing.values_per_image();
  if (options.make_staging) return places * values;
  const int64_t typical_picture = options.preprocessing.pipeline == Pipeline::kCifar ? 4'000 : 200'000;
  return places * (typical_picture + (options.private_threads > 0 ? values * sizeof(float) : 0));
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

void Loader::serve(Semaphore& from, absl::FunctionRef<void(Slot&, int64_t)> work, Semaphore& to) {
  for (int64_t count = 0;; ++count) {
    from.acquire();
    if (stopping_) return;
    Slot& slot = slots_[count % slots_.size()];
    try {
      if (!slot.error) work(slot, count);
    } catch (...) {
      slot.error = std::current_exception();
    }
    to.release();
  }
}

void Loader::read_batches() {
  ReadAhead stream = make_read_ahead();
  const auto read = [&](Slot& slot, int64_t count) {
    const Stopwatch stopwatch;
    slot.first_position = position_of(count * options_.batch);
    for (Item& item : slot.items) {
      item.index = stream.next();
      item.example.label = kNoLabel;
      if (item.index < source_->size()) source_->read(item.index, item.example);
      trim(item.example.picture);
    }
    slot.reading = stopwatch.interval();
  };
  serve(empty_slots_, read, read_slots_);
}

void Loader::decode_batches() {
  set_thread_count(options_.private_threads);
  serve(read_slots_, [&](Slot& slot, int64_t) { decode(slot); }, decoded_slots_);
}

void Loader::decode(Slot& slot) {
  const Stopwatch stopwatch;
  const int64_t size = options_.preprocessing.values_per_image();
  parallel_for_each(options_.batch, [&](int64_t i, int thread) {
    auto& [preprocessor, unrounded] = decoders_[thread];
    const std::span image = slot.staging ? std::span(unrounded) : images_of(slot).subspan(i * size, size);
    decode_item(slot.items[i], slot.first_position + i, preprocessor, image);
    if (slot.staging) round_to_bytes(image, &slot.staging->bytes()[i * size]);
  });
  if (slot.staging) slot.staging->send();
  slot.decoding = stopwatch.interval();
}

void Loader::decode_item(Item& item, int64_t position, Preprocessor& preprocessor, std::span<float> image) const {
  item.rejects.clear();
  while (item.example.label != kNoLabel) {
    try {
      if (evaluates()) return preprocessor.for_evaluation(item.example, item.index, image);
      return preprocessor.for_training(item.example, position, random_ / "augment" / position, image);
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

Batch Loader::next() {
  if (batches_taken_ > 0) empty_slots_.release();
  const bool decodes_ahead = options_.private_threads > 0;
  const Stopwatch stopwatch;
  (decodes_ahead ? decoded_slots_ : read_slots_).acquire();
  const double waited = stopwatch.seconds();
  Slot& slot = slots_[batches_taken_++ % slots_.size()];
  if (slot.error) std::rethrow_exception(slot.error);
  if (!decodes_ahead) decode(slot);

  for (int64_t i = 0; i < options_.batch; ++i) {
    const Item& item = slot.items[i];
    labels_[i] = item.example.label;
    for (const auto& [index, why] : item.rejects) {
      if (skipped_.insert(index).second)
        print_own_notice(fmt::format("skipping the picture in {}: {}.", source_->locate(index), why));
    }
  }
  // Where reading and decoding overlap, the slower one sets the pace.
  const bool is_for_storage = !decodes_ahead || slot.reading.seconds() > slot.decoding.seconds();
  return {slot.staging ? std::span<float>() : images_of(slot),
          labels_,
          slot.staging.get(),
          is_for_storage ? waited : 0,
          slot.reading,
          slot.decoding};
}

}  // namespace cnnbench
