#pragma once

// An Executor is a Program that is bound to memory, and ready to be replayed.

#include "backend/program.h"
#include "base/stopwatch.h"

namespace cnnbench {

class Executor {
 public:
  // The back end and the store must outlive it. Programs that never run at the same time may share a workspace.
  Executor(Backend& backend, Program program, const Store& store, Buffer workspace);

  const Program& program() const { return program_; }

  // Runs the prologue. Call it again when the constants have changed or another Program has used the workspace.
  void prepare();
  // Runs each kernel once, except those that wait for other replicas. The results mean nothing.
  void load_kernels();

  // These run the launches after the prologue, and return once the results are in the store. Where the back end
  // can, the first call also records them, and run() replays the recording from then on.
  void run();
  // Runs one launch at a time, and returns the seconds that each took.
  std::vector<double> run_timed();
  // Lets the lanes overlap as run() does, and returns when each launch ran.
  std::vector<Interval> run_traced();
  // Runs only the launches of one stage, and records nothing.
  void run(Stage stage);

  // How long the last run's update waited for other replicas after its backward pass.
  double exposed_seconds() const { return wait_->interval.seconds(); }

 private:
  // The streams hold pointers into this, so it must not move.
  struct Wait {
    int after = -1;   // The last launch of the backward pass.
    int before = -1;  // The first launch that reads the last sum.
    Interval interval;
    Work start = [this] { interval.start = seconds_now(); };
    Work stop = [this] { interval.end = seconds_now(); };
  };

  // Queues `task` in the place of a launch, with that launch's events.
  void launch(int index, const Task& task);
  void queue(int begin, int end);
  void synchronize();
  void record_once();

  Backend* backend_;
  Program program_;
  Buffer workspace_;
  std::vector<Task> tasks_;
  std::unique_ptr<Wait> wait_ = std::make_unique<Wait>();
  bool is_recordable_;
  Work replay_;
};

}  // namespace cnnbench
