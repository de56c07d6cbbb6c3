#include "check/soak.h"

#include <absl/crc/crc32c.h>
#include <fmt/ranges.h>

namespace cnnbench {
namespace {

std::optional<double> growth(std::optional<double> before, std::optional<double> after, double divisor = 1) {
  return before && after ? std::optional(std::max(*after - *before, 0.0) / divisor) : std::nullopt;
}

std::string describe_unread(const Reading& reading, const Sensors& sensors) {
  std::vector<std::string_view> missing;
  if (!reading.megahertz) missing.emplace_back("clock");
  if (!reading.celsius) missing.emplace_back("temperature");
  if (!reading.joules) missing.emplace_back("power");
  if (!reading.throttles) missing.emplace_back("throttling");
  if (!reading.corrected_errors) missing.emplace_back("memory errors");
  return missing.empty() ? "" : fmt::format("{}. They come from {}.", fmt::join(missing, ", "), sensors.source());
}

}  // namespace

Soak::Soak(Trainer& trainer, Phase phase, std::unique_ptr<Sensors> sensors)
    : trainer_(&trainer), phase_(phase), sensors_(std::move(sensors)) {
  trainer.store().copy_to(fixed_state_);
  record_.unread = describe_unread(last_reading_, *sensors_);
}

// It covers every stored byte: weights, gradients, optimiser state, statistics and logits.
std::string Soak::checksum() const {
  const Store& store = trainer_->store();
  std::string piece;
  absl::crc32c_t sum{};
  for (int64_t done = 0; done < store.map().bytes(); done += std::ssize(piece)) {
    piece.resize(std::min(4 * Store::kChunk, store.map().bytes() - done));
    trainer_->backend().download(piece.data(), store.data() + done, piece.size());
    sum = absl::ExtendCrc32c(sum, piece);
  }
  return fmt::format("{:08x}", static_cast<uint32_t>(sum));
}

double Soak::repeat(int times) {
  trainer_->store().copy_from(fixed_state_);
  trainer_->parameters_changed();
  const Stopwatch stopwatch;
  for (int i = 0; i < times; ++i) phase_ == Phase::kTraining ? trainer_->train({0}, 0) : trainer_->infer();
  const double busy = stopwatch.seconds();

  if (record_.checksum.empty()) {
    record_.checksum = checksum();
    return busy;
  }
  ++record_.repeats;
  if (checksum() != record_.checksum && record_.mismatches++ == 0) record_.first_mismatch_seconds = seconds();
  return busy;
}

void Soak::check() {
  const Stopwatch stopwatch;
  std::string state;
  trainer_->store().copy_to(state);
  repeat(1);
  trainer_->store().copy_from(state);
  last_check_ = stopwatch.interval();
}

void Soak::restart_clock() {
  last_reading_ = sensors_->read();
  since_start_ = since_sample_ = {};
}

void Soak::count(int64_t images, double seconds) {
  sample_.images += images;
  sample_.busy_seconds += seconds;
  if (since_sample_.seconds() >= 1) take_sample();
}

void Soak::take_sample() {
  const Reading now = sensors_->read(), before = std::exchange(last_reading_, now);
  sample_.seconds = std::exchange(since_sample_, {}).seconds();
  sample_.megahertz = now.megahertz;
  sample_.celsius = now.celsius;
  sample_.throttles = now.throttles.value_or(std::set<std::string>());
  sample_.watts = growth(before.joules, now.joules, sample_.seconds);
  sample_.corrected_errors = growth(before.corrected_errors, now.corrected_errors);
  sample_.uncorrected_errors = growth(before.uncorrected_errors, now.uncorrected_errors);
  record_.add(std::exchange(sample_, {}));
}

const SoakRecord& Soak::record() {
  if (sample_.images > 0) take_sample();
  return record_;
}

}  // namespace cnnbench
