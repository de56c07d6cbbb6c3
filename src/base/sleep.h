#pragma once

#include <stop_token>

namespace cnnbench {

// False if it was cut short by a request to stop.
bool sleep_unless_stopped(const std::stop_token& stop, double seconds);

}  // namespace cnnbench
