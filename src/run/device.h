#pragma once

// A replica's own device: which one it is, its share of the host's threads and memory, and its back end.

#include "config/config.h"

namespace cnnbench {

struct Device {
  // Binds the calling thread to the replica's cores, starts its pool, and opens the device.
  Device(const Config& config, const ReplicaPlacement& place, int index_in_process = 0);

  // As "gpu:3".
  std::string label() const { return fmt::format("{}:{}", platform->name, index); }
  std::unique_ptr<Sensors> open_sensors() const { return platform->open_sensors(index); }

  // Opens the device again, with another number of compute threads.
  void use_threads(int compute, const Config& config);

  const Platform* platform;
  int index;
  ThreadOptions threads;
  std::unique_ptr<Backend> backend;
  int64_t available_bytes;  // This replica's share, when the device was opened.
};

}  // namespace cnnbench
