#pragma once

// Limits how long OpenMP's threads spin while other programs compete for the cores.

#include <thread>

namespace cnnbench {

// Between parallel loops, OpenMP's threads spin for milliseconds, which is fastest while each has its own core. Beside
// another busy program, they spin for a thread that is waiting for their core, and a run can get a hundred times
// slower. While this object lives, it watches for threads that wait for a core. As long as there are any, it makes the
// pools spin only briefly.
//
// Create it on a thread whose pool has started. It does nothing if OMP_WAIT_POLICY or GOMP_SPINCOUNT is set.
class SpinGovernor {
 public:
  SpinGovernor();

 private:
  std::jthread watcher_;
};

}  // namespace cnnbench
