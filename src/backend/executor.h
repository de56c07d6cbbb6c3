#pragma once

#include <vector>

#include "backend/program.h"
#include "base/stopwatch.h"

namespace cnnbench {

// A Program bound to memory, ready to be replayed. The back end and the store must outlive it.
class Executor {
 public:
  // Programs that never run at the same time may share a workspace.
  Executor(Backend& backend, Program program, const Store& store, Buffer workspace);

  const Program& program() const { return program_; }

  // Runs the prologue. Call it again when the constants have changed or another Program has used the workspace.
  void prepare();

  // Runs each kernel once, except those that wait for other replicas. The results mean nothing.
  void load_kernels();

  // Both run the launches after the prologue, and return once the results are in the store. Where the back end
  // can, the first call of either also records them, and run() replays the recording from then on.
  void run();
  // Runs one launch at a time, and returns the seconds that each took.
  std::vector<double> run_timed();
  // Lets the lanes overlap as run() does, and returns when each launch ran.
  std::vector<Interval> run_traced();

 private:
  // Where they are not null, the stream calls `before` and `after` right beside the kernel.
  void launch(int index, const Work* before = nullptr, const Work* after = nullptr);
  void queue(int begin, int end);
  void synchronize();
  void record_once();

  Backend* backend_;
  Program program_;
  Buffer workspace_;
  std::vector<Task> tasks_;
  Work replay_;
};

}  // namespace cnnbench
