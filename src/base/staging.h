#pragma once

#include <cstdint>
#include <span>

namespace cnnbench {

// Host memory whose bytes travel to a device while it computes. Fill, send and deliver, one after the other.
class Staging {
 public:
  virtual ~Staging() = default;
  virtual std::span<uint8_t> bytes() = 0;
  // From any thread. Returns once the device has a copy.
  virtual void send() = 0;
  // From the thread that runs the steps: puts that copy at an address of the device.
  virtual void deliver(void* device) const = 0;
};

}  // namespace cnnbench
