#pragma once

// Draws a progress bar with the remaining time on stderr. The bar appears only on a terminal, and is erased at the end.

#include <cstdint>
#include <memory>
#include <string>

#include "base/stopwatch.h"

namespace indicators {
class ProgressBar;
}

namespace cnnbench {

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
