#pragma once

// A soak watches a device over a long time. It reads the sensors, and repeats a fixed step that must always give the
// same bits.

#include "device/sensors.h"
#include "step/trainer.h"

namespace cnnbench {

// The fixed step starts from the weights and the batch that the trainer holds when this is made.
class Soak {
 public:
  Soak(Trainer& trainer, Phase phase, std::unique_ptr<Sensors> sensors);

  // Runs the fixed step `times` times at a learning rate of 0, and returns the time taken. With momentum, every step
  // affects the result. The first call sets the checksum that later calls must match.
  double repeat(int times);
  // Does the same once, and leaves the trainer unchanged.
  void check();
  // True if another check would keep the cost of checks within a twentieth of the time.
  bool is_check_due() const { return seconds_now() - last_check_.end > 20 * last_check_.seconds(); }

  // Call this only before anything has been counted.
  void restart_clock();
  void count(int64_t images, double seconds);
  // Returns the record of all that was counted so far.
  const SoakRecord& record();
  double seconds() const { return since_start_.seconds(); }

 private:
  std::string checksum() const;
  void take_sample();

  Trainer* trainer_;
  Phase phase_;
  std::unique_ptr<Sensors> sensors_;
  std::string fixed_state_;
  Interval last_check_;
  Reading last_reading_ = sensors_->read();
  SoakSample sample_;
  Stopwatch since_sample_;
  Stopwatch since_start_;
  SoakRecord record_;
};

}  // namespace cnnbench
