#include "base/error.h"

#include <cstdio>

#include "base/progress.h"

namespace cnnbench {

void print_notice(std::string_view message) {
  Progress::erase();
  fmt::print(stderr, "cnnbench: {}\n", message);
}

}  // namespace cnnbench
