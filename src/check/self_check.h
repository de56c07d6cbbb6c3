#pragma once

// Lists the checks that 'cnnbench check' and 'cnnbench accept' run on a device.

#include <functional>

#include "backend/platform.h"
#include "models/model.h"

namespace cnnbench {

struct Check {
  std::string row;   // The row of the table. Many checks may share one.
  std::string name;  // Its name within the row.
  Precision precision;
  // Returns the fault, if any. It needs a back end with the tuned kernels for that precision.
  std::function<std::optional<std::string>(Backend&)> run;
  std::function<bool(const Backend&)> is_skipped = [](const Backend&) { return false; };
};

// Lists checks for every kernel in every precision and for a step of every model, or only for those with this name.
std::vector<Check> checks_for(const PlatformTraits& platform, const std::optional<std::string>& model_name);

inline constexpr int kSecondsForACheck = 900;  // This is enough even under compute-sanitizer.

}  // namespace cnnbench
