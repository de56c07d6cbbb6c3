#pragma once

#include <functional>

#include "backend/gpus.h"
#include "models/model.h"

// What 'cnnbench check' tries on a device.
namespace cnnbench {

struct Precision {
  std::string_view name;
  DType dtype;
};
inline constexpr Precision kPrecisions[] = {
    {"fp32", DType::kF32}, {"tf32", DType::kF32}, {"bf16", DType::kBF16}, {"fp16", DType::kF16}};

struct Check {
  std::string row;   // Of the table. Many checks may share one.
  std::string name;  // Within the row.
  Precision precision;
  // Gives what is wrong, on a back end with the tuned kernels for that precision.
  std::function<std::optional<std::string>(Backend&)> run;
  std::function<bool(const Backend&)> is_skipped = [](const Backend&) { return false; };
};

// Every kernel in every precision, and a step of every model, or only of those with this name.
// `device` is as --device names it.
std::vector<Check> checks_for(std::string_view device, const std::optional<std::string>& model_name);

inline constexpr int kSecondsForACheck = 900;  // Enough under compute-sanitizer.

}  // namespace cnnbench
