#include "support/graphs.h"

#include <hwy/targets.h>

namespace cnnbench {

testing::AssertionResult all_close(const Tensors& actual, const Tensors& expected, double share) {
  const std::optional<std::string> difference = first_difference(actual, expected, share);
  return difference ? testing::AssertionFailure() << *difference : testing::AssertionSuccess();
}

void for_each_instruction_set(const std::function<void()>& check) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace cnnbench
