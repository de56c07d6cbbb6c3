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
  // Does the same, but does not wait for a replay to end. Later work in the main lane comes after it.
  void start();
  bool is_recorded() const { return replay_ != nullptr; }
  // Runs one launch at a time, and returns the seconds that each took.
  std::vector<double> run_timed();
  // Lets the lanes overlap as run() does, and returns when each launch ran.
  std::vector<Interval> run_traced();
  // Runs only the launches of one stage, and records nothing.
  void run(Stage stage);

  // Fetches when the last run's update began and ended its wait for other replicas. With no wait, it fetches nothing.
  void fetch_wait(Mailbox& mailbox, Interval& wait) const;

 private:
  struct Wait {
    int after = -1;   // The last launch of the backward pass.
    int before = -1;  // The first launch that reads the last sum.
    Buffer interval;
    Task note_start;
    Task note_end;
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
  Wait wait_;
  bool is_recordable_;
  Work replay_;
};

}  // namespace cnnbench
