#pragma once

// A Mailbox carries a step's small inputs to a device, and its scores back. The copies take their turn in the main
// lane, so the host waits only when it collects the results.

#include <cstdint>

namespace cnnbench {

// For each step: post the inputs, queue the step, fetch the results, close, and later collect.
class Mailbox {
 public:
  virtual ~Mailbox() = default;

  // The caller may reuse `host` at once.
  virtual void post(void* device, const void* host, int64_t bytes) = 0;
  // `host` has the bytes after collect().
  virtual void fetch(void* host, const void* device, int64_t bytes) = 0;
  virtual void close() = 0;
  // Waits for all that came before close(). Returns the seconds that the device took from the first copy to the last.
  virtual double collect() = 0;
};

}  // namespace cnnbench
