#pragma once

#include <algorithm>
#include <cstdlib>

#include "models/model.h"
#include "support/files.h"

namespace cnnbench {

// A test for each model. All but one of each family are skipped, unless ./dev test --full runs them.
class EachModel : public testing::TestWithParam<const Model*> {
 public:
  static auto values() {
    std::vector<const Model*> models;
    for (const Model& model : all_models()) models.push_back(&model);
    return testing::ValuesIn(models);
  }
  static std::string name(const testing::TestParamInfo<const Model*>& test) {
    return test_name(fmt::format("{}_{}", test.param->name, test.param->data_name));
  }

 protected:
  void SetUp() override {
    constexpr std::string_view kOneOfEachFamily[] = {"trivial",       "alexnet",        "vgg11",     "inception3",
                                                     "resnet50_v1.5", "resnet18_torch", "mobilenet", "resnet20",
                                                     "resnet20_v2",   "densenet40_k12"};
    if (std::getenv("CNNBENCH_TEST_ALL_MODELS") == nullptr &&
        std::ranges::count(kOneOfEachFamily, GetParam()->name) == 0) {
      GTEST_SKIP() << "run ./dev test --full";
    }
  }
};

}  // namespace cnnbench
