#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/stopwatch.h"

namespace indicators {
class ProgressBar;
}

namespace cnnbench {

// A bar with the time left, on stderr. It shows only on a terminal, and leaves no trace.
class Progress {
 public:
  Progress(const std::string& title, int64_t total);
  ~Progress();

  void show(int64_t done);

  // Call before writing a line to the terminal. The bar returns with its next update.
  static void erase();

 private:
  std::unique_ptr<indicators::ProgressBar> bar_;
  int64_t total_;
  Stopwatch since_shown_;
};

}  // namespace cnnbench
