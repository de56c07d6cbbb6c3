#pragma once

#include <stdexcept>

#include "accept/judge/records.h"

namespace cnnbench {

// Of a DeviceRecord that must have one.
auto& soak_of(auto&& device) {
  if (!device.soak) throw std::runtime_error("the device has no soak");
  return *device.soak;
}

}  // namespace cnnbench
