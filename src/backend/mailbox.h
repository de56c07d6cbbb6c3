#pragma once

// A Mailbox carries a step's small inputs to a device, and its scores back. The copies take their turn in the main
// lane, so the host waits only when it collects the results.

#include <cstdint>

namespace cnnbench {

// A step's times on the device.
struct DeviceTimes {
  double upload_wait = 0;  // The wait for the step's pictures to arrive.
  double work = 0;         // The time from there to the last copy.
};

// For each step: post the inputs, queue the step, fetch the results, close, and later collect.
class Mailbox {
 public:
  virtual ~Mailbox() = default;

  // The caller may reuse `host` at once.
  virtual void post(void* device, const void* host, int64_t bytes) = 0;
  // Marks the end of the wait for pictures, which began with the first post.
  virtual void note_arrival() {}
  // `host` has the bytes after collect().
  virtual void fetch(void* host, const void* device, int64_t bytes) = 0;
  virtual void close() = 0;
  // Waits for all that came before close().
  virtual DeviceTimes collect() = 0;
};

}  // namespace cnnbench
