#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include <fmt/ranges.h>

#include "base/file.h"
#include "check/known_values.h"
#include "support/files.h"
#include "support/models.h"

namespace cnnbench {
namespace {

Row row_of(const std::string& table, const Model& model) {
  for (const Row& row : read_table(table)) {
    if (row.at("model") == model.name && row.at("dataset") == model.data_name) return row;
  }
  throw std::runtime_error(model.name + " is not in " + table);
}

bool is_as_in_the_original(const Model& model) {
  return !model.is_torchvision && model.name != "mobilenet" && model.name != "vgg16_paddle" &&
         !model.name.starts_with("densenet");
}

Network network_of(std::string_view name, std::string_view data_name) {
  const Model& model = find_model(name, data_name);
  return build_network(model, {1, model.image_size, model.default_classes()});
}

TEST(Models, TheOthersHaveThePublishedSizes) {
  // As torchvision and timm count them.
  for (const auto& [name, size] : {std::pair{"resnet18_torch", 11'689'512},
                                   {"resnet34_torch", 21'797'672},
                                   {"resnet50_torch", 25'557'032},
                                   {"resnet101_torch", 44'549'160},
                                   {"resnet152_torch", 60'192'808},
                                   {"mobilenet", 3'506'153},
                                   {"mobilenetv1_100", 4'231'976},
                                   {"mobilenetv3_large_100", 5'483'032},
                                   {"efficientnet_b4", 19'341'616},
                                   {"tf_efficientnetv2_m", 54'139'356},
                                   {"resnext50_32x4d", 25'028'904},
                                   {"densenet121", 7'978'856},
                                   {"vgg13", 133'047'848},
                                   {"convnext_tiny", 28'589'128},
                                   {"vit_base_patch16_224", 86'567'656}}) {
    EXPECT_EQ(measure(network_of(name, "imagenet")).trained_parameters, size) << name;
  }
  // As Huang et al. round them, in millions.
  for (const auto& [name, size] :
       {std::pair{"densenet40_k12", 1.0}, {"densenet100_k12", 7.0}, {"densenet100_k24", 27.2}}) {
    EXPECT_NEAR(measure(network_of(name, "cifar10")).trained_parameters / 1e6, size, 0.06) << name;
  }
}

TEST(Models, EveryRowOfTheTableIsAModel) {
  for (const Row& row : read_table("models.tsv")) {
    const Network network = network_of(row.at("model"), row.at("dataset"));
    EXPECT_EQ(std::ranges::count_if(network.parameters, &Parameter::is_trained), std::stoi(row.at("trainable_tensors")))
        << row.at("model");
  }
}

// Checkpoints store parameters by name. A new model needs a new row; a changed row needs a migration.
TEST(Models, KeepTheNamesAndShapesOfTheirParameters) {
  std::string table = "model\tdataset\thash\n";
  for (const Model& model : all_models()) {
    std::set<std::string> tensors;
    for (const Parameter& parameter : network_of(model.name, model.data_name).parameters) {
      EXPECT_TRUE(tensors.insert(fmt::format("{}{}", parameter.name, parameter.shape)).second) << parameter.name;
    }
    table += fmt::format("{}\t{}\t{:016x}\n", model.name, model.data_name,
                         stable_hash(fmt::to_string(fmt::join(tensors, " "))));
  }
  EXPECT_EQ(table, read_file(fixture("parameter_names.tsv")));
}

TEST(Models, MatchTheOriginalsSizesExactly) {
  for (const Model& model : all_models()) {
    if (!is_as_in_the_original(model)) continue;
    SCOPED_TRACE(model.name);
    const Network network = build_network(model, {1, model.image_size, model.default_classes()});
    std::map<std::string, int64_t> sizes{{"image_size", model.image_size},
                                         {"default_batch", model.default_batch},
                                         {"classes", model.default_classes()},
                                         {"trainable_params", measure(network).trained_parameters},
                                         {"forward_macs", measure(network).multiply_adds}};
    for (const Parameter& parameter : network.parameters) {
      sizes["trainable_tensors"] += parameter.is_trained();
      sizes["decayed_params"] +=
          parameter.role == Parameter::Role::kWeight ? network.graph.type(parameter.value).elements() : 0;
    }
    for (const Node& node : network.graph.nodes()) {
      sizes["conv_layers"] += label_of(node.op) == "Conv2D";
      sizes["bn_layers"] += label_of(node.op) == "FusedBatchNormV3";
    }
    const Row row = row_of("models.tsv", model);
    for (const auto& [column, size] : sizes) EXPECT_EQ(size, std::stoll(row.at(column))) << column;
  }
}

TEST(Models, StartFromTheOriginalsDistributions) {
  const auto backend = make_cpu_backend(KernelSet::kTuned);
  Trainer trainer(*backend, make_plan({&find_model("resnet50", "imagenet"), {1, 224, 1001}}, *backend, {}));
  trainer.initialize(Random(1), {});
  const auto root_mean_square = [&](const std::string& name) {
    const std::vector<float> values = trainer.store().read_floats(name);
    return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / values.size());
  };
  EXPECT_NEAR(root_mean_square("conv5/block1/b/kernel") * std::sqrt(3 * 3 * 512), 1, 0.005);
  EXPECT_NEAR(root_mean_square("logits/kernel") * std::sqrt(2048), 0.8796, 0.005);
  EXPECT_EQ(root_mean_square("logits/bias"), 0);
  EXPECT_EQ(root_mean_square("conv2/block1/c/gamma"), 1);
  EXPECT_EQ(root_mean_square("conv1/moving_variance"), 1);
  EXPECT_NE(trainer.store().read_floats("conv2/block2/b/kernel"), trainer.store().read_floats("conv2/block3/b/kernel"));
}

class Golden : public EachModel {};

TEST_P(Golden, TunedAndLibraryKernelsMatchEachOtherAndTheKnownValues) {
  const Model& model = *GetParam();
  const auto values_on = [&](KernelSet kernels, bool own_convolutions = false) {
    const auto backend = make_cpu_backend(kernels);
    KnownStep step(*backend, {&model, DType::kF32, own_convolutions, own_convolutions});
    StepValues values = step.train();
    EXPECT_EQ(fault_in(values, known_values(model)), std::nullopt);
    values["inference_norm"] = step.infer();
    return values;
  };
  const StepValues library = values_on(KernelSet::kLibrary);
  EXPECT_EQ(fault_in(values_on(KernelSet::kTuned), library), std::nullopt);
  EXPECT_EQ(fault_in(values_on(KernelSet::kTuned, true), library), std::nullopt) << "with our own convolutions";
}

TEST_P(Golden, SoDoPrimitivesAlone) {
  setenv("CNNBENCH_XPU_ON_CPU", "1", 1);
  const auto backend = find_intel_gpus().platform->open({});
  unsetenv("CNNBENCH_XPU_ON_CPU");
  EXPECT_EQ(fault_in(KnownStep(*backend, {GetParam()}).train(), known_values(*GetParam())), std::nullopt);
}

INSTANTIATE_TEST_SUITE_P(All, Golden, EachModel::values(), EachModel::name);

TEST(Models, TheReferenceMatchesTheOriginal) {
  for (const auto& [name, data_name] :
       {std::pair{"resnet50", "imagenet"}, {"resnet20_v2", "cifar10"}, {"alexnet", "cifar10"}}) {
    const Model& model = find_model(name, data_name);
    const auto backend = make_cpu_backend(KernelSet::kReference);
    EXPECT_EQ(fault_in(KnownStep(*backend, {&model}).train(), known_values(model)), std::nullopt) << name;
  }
}

TEST(Models, Bf16StaysCloseToFp32) {
  const Model& model = find_model("resnet50_v1.5", "imagenet");
  const auto backend = make_cpu_backend(KernelSet::kTuned);
  for (const bool own : {false, true}) {
    KnownStep step(*backend, {&model, DType::kBF16, own, own});
    EXPECT_EQ(rough_fault_in(step.train(), known_values(model)), std::nullopt) << own;
  }
}

TEST(Models, AWrongValueIsNamed) {
  const StepValues known = known_values(find_model("lenet", "imagenet"));
  EXPECT_EQ(known.at("loss"), 7.317625);
  for (const auto& [column, value] : known) {
    for (const double wrong : {value * 1.05, double{NAN}}) {
      StepValues values = known;
      values[column] = wrong;
      EXPECT_THAT(fault_in(values, known).value_or(""), testing::StartsWith(column));
    }
  }
}

}  // namespace
}  // namespace cnnbench
