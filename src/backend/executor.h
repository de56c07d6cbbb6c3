#pragma once

#include <vector>

#include "backend/program.h"

namespace cnnbench {

// A Program bound to memory, ready to be replayed. The back end and the store must outlive it.
class Executor {
 public:
  // Programs that never run at the same time may share a workspace.
  Executor(Backend& backend, Program program, const Store& store, Buffer workspace);

  const Program& program() const { return program_; }

  // Runs the prologue. Call it again when the constants have changed or another Program has used the workspace.
  void prepare();

  // Both run the launches after the prologue, and return once the results are in the store.
  void run();
  // Runs one launch at a time, and returns the seconds that each took.
  std::vector<double> run_timed();

 private:
  void launch(int index);
  void run_range(int begin, int end);

  Backend* backend_;
  Program program_;
  Buffer workspace_;
  std::vector<Task> tasks_;
};

}  // namespace cnnbench
