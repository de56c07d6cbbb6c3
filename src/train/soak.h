#pragma once

#include "base/sensors.h"
#include "train/trainer.h"

namespace cnnbench {

// Watches a device over a long time: reads its sensors, and repeats a fixed step, which must always give the same bits.
// That step starts from the weights and the batch that the trainer holds when this is made.
class Soak {
 public:
  Soak(Trainer& trainer, Phase phase, std::unique_ptr<Sensors> sensors);

  // Takes it so many times in a row, at a learning rate of 0, and returns the time of that. With momentum, the result
  // holds a trace of each of them. The first call sets the checksum for the later ones.
  double repeat(int times);
  // The same once, leaving the trainer as it was.
  void check();
  // Whether another check would keep their cost to a twentieth of the time.
  bool is_check_due() const { return seconds_now() - last_check_.end > 20 * last_check_.seconds(); }

  // For when nothing has been counted yet.
  void restart_clock();
  void count(int64_t images, double seconds);
  // With all that was counted so far.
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
