#pragma once

#include <algorithm>
#include <cstdlib>

#include "models/model.h"
#include "support/files.h"

namespace cnnbench {

// One model of each family is tested, unless ./dev test --full asks for all.
inline bool is_tested(const Model& model) {
  constexpr std::string_view kOneOfEachFamily[] = {"trivial",
                                                   "alexnet",
                                                   "vgg11",
                                                   "inception3",
                                                   "resnet50_v1.5",
                                                   "resnet18_torch",
                                                   "mobilenet",
                                                   "resnet20",
                                                   "resnet20_v2",
                                                   "densenet40_k12",
                                                   "mobilenetv3_small_100",
                                                   "efficientnet_b0",
                                                   "convnext_tiny",
                                                   "vit_tiny_patch16_224"};
  return std::getenv("CNNBENCH_TEST_ALL_MODELS") != nullptr || std::ranges::count(kOneOfEachFamily, model.name) > 0;
}

// A test for each model.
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
    if (!is_tested(*GetParam())) GTEST_SKIP() << "run ./dev test --full";
  }
};

}  // namespace cnnbench
