#pragma once

#include "comm/thread_team.h"
#include "results/accept/records.h"
#include "train/soak.h"

// What one device does by itself.
namespace cnnbench {

std::unique_ptr<Backend> open_alone(Config config, const Place& place);

class Examination {
 public:
  Examination(Config config, const Place& place);

  void identify(DeviceRecord& record) const;
  // The kernels and the model, in the precision that it soaks in.
  void test_self(DeviceRecord& record);
  void measure_ceilings(DeviceRecord& record);

  // Within the folder. It is the same for devices that can share their choices of kernels.
  std::string kernels_file() const;
  std::string tune();

  // With those choices, and else the default kernels.
  void start_soak(const std::string& choices, DeviceRecord& record);
  // One untimed step.
  void work() { trainer_->train(0, 0); }
  // Calls `save` about once a minute with the record up to date, as the device may not last.
  void soak(double seconds, DeviceRecord& record, absl::FunctionRef<void()> save);

 private:
  std::string workload() const;
  int64_t available_bytes() const;
  // A GPU idles while the host takes a checksum, so one covers many steps.
  int steps_in_a_row() const { return config_.gpus ? 32 : 1; }

  Config config_;
  ThreadTeam alone_{1, nullptr};
  Replica replica_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Trainer> trainer_;
  std::unique_ptr<Soak> soak_;
};

}  // namespace cnnbench
