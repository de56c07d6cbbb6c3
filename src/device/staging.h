#pragma once

// A staging buffer is host memory that is copied to a device while the device computes.

#include <cstdint>
#include <span>

namespace cnnbench {

// Fill the buffer, then call send(), and then deliver(). Neither waits for its copy, so fill the buffer again only
// after the step that read it has ended.
class Staging {
 public:
  virtual ~Staging() = default;
  virtual std::span<uint8_t> bytes() = 0;
  // Any thread may call this. It starts a copy to the device.
  virtual void send() = 0;
  // Puts that copy at a device address, before later work of the main lane.
  // Call it from the thread that runs the steps.
  virtual void deliver(void* device) const = 0;
};

}  // namespace cnnbench
