#include "data/loader.h"

#include <algorithm>

#include "base/error.h"
#include "base/parallel.h"

namespace cnnbench {
namespace {

constexpr size_t kMaxRedraws = 100;

void round_to_bytes(std::span<const float> values, uint8_t* bytes) {
#pragma omp simd
  for (size_t i = 0; i < values.size(); ++i) {
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): negative values end as 0.
    bytes[i] = std::clamp(static_cast<int>(values[i] + 0.5F), 0, 255);
  }
}

}  // namespace

Loader::Loader(const Source& source, const LoaderOptions& options, Random random)
    : source_(&source), options_(options), random_(random), labels_(options.batch) {
  const int threads = options.private_threads > 0 ? options.private_threads : thread_count();
  const int64_t size = options.preprocessing.values_per_image();
  if (options.make_staging) {
    options_.preprocessing.normalization = kUnchanged;
    for (Slot& slot : slots_) slot.staging = options.make_staging(options.batch * size);
  }
  images_.resize(options.make_staging ? threads : options.private_threads > 0 ? kSlots : 1);
  for (std::vector<float>& images : images_) images.resize(options.make_staging ? size : options.batch * size);
  preprocessors_.assign(threads, Preprocessor(options_.preprocessing));
  for (Slot& slot : slots_) slot.items.resize(options.batch);
  reader_ = std::thread(&Loader::read_ahead, this);
}

Loader::~Loader() {
  stopping_ = true;
  empty_slots_.release();
  reader_.join();
}

int64_t Loader::planned_bytes(const LoaderOptions& options) {
  if (options.make_staging) return kSlots * options.batch * options.preprocessing.values_per_image();
  const int64_t typical_picture = options.preprocessing.pipeline == Pipeline::kCifar ? 4'000 : 200'000;
  const int64_t image_bytes = options.preprocessing.values_per_image() * sizeof(float);
  return options.batch * (kSlots * typical_picture + (options.private_threads > 0 ? kSlots : 1) * image_bytes);
}

// A short pass is spread over the whole set, whose first examples may all be of one class.
int64_t Loader::evaluated_at(int64_t position) const {
  const int64_t places = options_.batches_in_pass * options_.share.count * options_.batch;
  return position % places * std::max(source_->size(), places) / places;
}

void Loader::read_ahead() {
  if (options_.private_threads > 0) set_thread_count(options_.private_threads);
  Order order(source_->size(), random_ / "order");
  for (int64_t count = 0;; ++count) {
    empty_slots_.acquire();
    if (stopping_) return;
    Slot& slot = slots_[count % kSlots];
    slot.first_position =
        options_.first_position + (count * options_.share.count + options_.share.index) * options_.batch;
    try {
      for (int64_t i = 0; i < options_.batch; ++i) {
        Item& item = slot.items[i];
        const int64_t position = slot.first_position + i;
        item.index = evaluates() ? evaluated_at(position) : order.at(position);
        item.example.label = kNoLabel;
        if (item.index < source_->size()) source_->read(item.index, item.example);
      }
      if (options_.private_threads > 0) decode(count % kSlots);
    } catch (...) {
      slot.error = std::current_exception();
    }
    full_slots_.release();
  }
}

void Loader::decode(int slot) {
  const int64_t size = options_.preprocessing.values_per_image();
  Staging* staging = slots_[slot].staging.get();
  parallel_for_each(options_.batch, [&](int64_t i, int thread) {
    const std::span image = staging ? std::span(images_[thread]) : std::span(images_of(slot)).subspan(i * size, size);
    decode_item(slots_[slot].items[i], slots_[slot].first_position + i, preprocessors_[thread], image);
    if (staging) round_to_bytes(image, &staging->bytes()[i * size]);
  });
  if (staging) staging->send();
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
  full_slots_.acquire();
  const int slot = batches_taken_++ % kSlots;
  if (slots_[slot].error) std::rethrow_exception(slots_[slot].error);
  if (options_.private_threads == 0) decode(slot);

  for (int64_t i = 0; i < options_.batch; ++i) {
    const Item& item = slots_[slot].items[i];
    labels_[i] = item.example.label;
    for (const auto& [index, why] : item.rejects) {
      if (skipped_.insert(index).second)
        print_own_notice(fmt::format("skipping the picture in {}: {}.", source_->locate(index), why));
    }
  }
  if (slots_[slot].staging) return {.labels = labels_, .staged = slots_[slot].staging.get()};
  return {images_of(slot), labels_};
}

}  // namespace cnnbench
