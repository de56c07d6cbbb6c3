#pragma once

// Times the alternatives of one choice against each other, on random data of their real shape.

#include "backend/program.h"

namespace cnnbench {

// One answer to a choice: the graph that it leads to, and the kernels for that.
struct Option {
  std::string name;
  Graph graph;
  KernelChoices choices;
  double allowance = 1;  // It wins even if it is this many times slower.
};

class TimingHarness {
 public:
  // With many races, each gets fewer rounds.
  explicit TimingHarness(Backend& backend, int64_t races = 1);

  // Returns the name of the fastest option whose result agrees with the first option's. It skips options that do not
  // fit in memory. Notices name the `subject`.
  std::string fastest(const std::string& subject, const std::vector<Option>& options);

  // Returns the time of an option's faster run of two, or nullopt if it does not fit in memory.
  std::optional<double> seconds_of(const Option& option);

 private:
  // The memory is reused between races, as page faults cost more than a run.
  Buffer memory_for(int64_t bytes);

  Backend* backend_;
  double seconds_for_rounds_;
  Buffer memory_;
  int64_t memory_bytes_ = 0;
};

}  // namespace cnnbench
