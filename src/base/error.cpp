#include "base/error.h"

#include <cstdio>

namespace cnnbench {

void print_notice(std::string_view message) { fmt::print(stderr, "cnnbench: {}\n", message); }

}  // namespace cnnbench
