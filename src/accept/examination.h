#pragma once

// The part of an acceptance that one device does by itself.

#include "accept/judge/records.h"
#include "check/soak.h"
#include "run/device.h"

namespace cnnbench {

class Examination {
 public:
  Examination(Config config, ReplicaPlacement place) : config_(std::move(config)), place_(std::move(place)) {}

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
  void work() { trainer_->train({0}, 0); }
  // Calls `save` about once a minute with the record up to date, as the device may not last.
  void soak(double seconds, DeviceRecord& record, absl::FunctionRef<void()> save);

 private:
  std::string workload() const;
  // A GPU idles while the host takes a checksum, so one covers many steps.
  int steps_in_a_row() const { return backend_->is_host() ? 1 : 32; }

  Config config_;
  ReplicaPlacement place_;
  Device device_{config_, place_};
  Backend* backend_ = device_.backend.get();
  std::unique_ptr<Trainer> trainer_;
  std::unique_ptr<Soak> soak_;
};

}  // namespace cnnbench
