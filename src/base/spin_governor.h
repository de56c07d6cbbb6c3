#pragma once

#include <thread>

namespace cnnbench {

// Between parallel loops OpenMP's threads spin for milliseconds, which is fastest while each has a core to itself.
// Beside another busy program they spin for a thread that is waiting for their core, and a run can get a hundred times
// slower. While this object lives, it watches for threads that wait for a core, and has the pools spin only briefly
// for as long as they do.
//
// It is for a thread whose pool has been started. It does nothing if OMP_WAIT_POLICY or GOMP_SPINCOUNT is set.
class SpinGovernor {
 public:
  SpinGovernor();

 private:
  std::jthread watcher_;
};

}  // namespace cnnbench
