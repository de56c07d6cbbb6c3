#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <set>

#include <fmt/ranges.h>

#include "base/file.h"
#include "support/files.h"
#include "train/trainer.h"

namespace cnnbench {
namespace {

Row row_of(const std::string& table, const Model& model) {
  for (const Row& row : read_table(table)) {
    if (row.at("model") == model.name && row.at("dataset") == model.data_name) return row;
  }
  throw std::runtime_error(model.name + " is not in " + table);
}

bool is_as_in_the_original(const Model& model) {
  return !model.is_torchvision && model.name != "mobilenet" && !model.name.starts_with("densenet");
}

Network network_of(std::string_view name, std::string_view data_name) {
  const Model& model = find_model(name, data_name);
  return build_network(model, {1, model.image_size, model.default_classes()});
}

TEST(Models, TheOthersHaveThePublishedSizes) {
  // As torchvision counts them.
  for (const auto& [name, size] : {std::pair{"resnet18_torch", 11'689'512},
                                   {"resnet34_torch", 21'797'672},
                                   {"resnet50_torch", 25'557'032},
                                   {"resnet101_torch", 44'549'160},
                                   {"resnet152_torch", 60'192'808},
                                   {"mobilenet", 3'506'153}}) {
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
      sizes["conv_layers"] += type_of(node.op) == "Conv2D";
      sizes["bn_layers"] += type_of(node.op) == "FusedBatchNormV3";
    }
    const Row row = row_of("models.tsv", model);
    for (const auto& [column, size] : sizes) EXPECT_EQ(size, std::stoll(row.at(column))) << column;
  }
}

// For batches of four, with no dropout. It can also infer.
Trainer trainer_for(Backend& backend, const Model& model, DType dtype) {
  const Config config{
      .model = &model, .network = {4, model.image_size, model.default_classes(), dtype}, .evaluation = {.period = 1}};
  Trainer trainer(backend, make_plan(config, backend, {}));
  trainer.initialize(Random(1), config.step);
  return trainer;
}

double norm(const std::vector<float>& values) {
  double squares = 0;
  for (const double value : values) squares += value * value;
  return std::sqrt(squares);
}

TEST(Models, StartFromTheOriginalsDistributions) {
  const auto backend = make_cpu_backend(KernelSet::kTuned);
  Trainer trainer = trainer_for(*backend, find_model("resnet50", "imagenet"), DType::kF32);
  const auto root_mean_square = [&](const std::string& name) {
    const std::vector<float> values = trainer.store().read_floats(name);
    return norm(values) / std::sqrt(values.size());
  };
  EXPECT_NEAR(root_mean_square("conv5/block1/b/kernel") * std::sqrt(3 * 3 * 512), 1, 0.005);
  EXPECT_NEAR(root_mean_square("logits/kernel") * std::sqrt(2048), 0.8796, 0.005);
  EXPECT_EQ(root_mean_square("logits/bias"), 0);
  EXPECT_EQ(root_mean_square("conv2/block1/c/gamma"), 1);
  EXPECT_EQ(root_mean_square("conv1/moving_variance"), 1);
  EXPECT_NE(trainer.store().read_floats("conv2/block2/b/kernel"), trainer.store().read_floats("conv2/block3/b/kernel"));
}

// The values that golden.tsv's header defines.
std::vector<float> golden_values(int64_t count, double centre, double scale) {
  std::vector<float> values(count);
  for (int64_t i = 0; i < count; ++i) {
    uint32_t h = i + count;
    h = (h ^ (h >> 16)) * 0x85EBCA6B;
    h = (h ^ (h >> 13)) * 0xC2B2AE35;
    values[i] = centre + scale * (((h ^ (h >> 16)) >> 8) / 0x1p23 - 1);
  }
  return values;
}

using Pass = std::map<std::string, double>;

// The columns of golden.tsv, and the norm of the logits in inference after that step.
Pass golden_pass(const Model& model, KernelSet kernels, DType dtype = DType::kF32) {
  const auto backend = make_cpu_backend(kernels);
  Trainer trainer = trainer_for(*backend, model, dtype);
  const std::vector<Parameter>& parameters = trainer.parameters();
  Store& store = trainer.store();
  for (const Parameter& parameter : parameters) {
    const int64_t count = store.map().at(parameter.name).type.elements();
    const std::vector<float> values = parameter.name.ends_with("kernel")
                                          ? golden_values(count, 0, std::sqrt(6.0 * parameter.shape.back() / count))
                                      : parameter.name.ends_with("gamma") ? golden_values(count, 0.5, 0.25)
                                                                          : golden_values(count, 0.25, 0.125);
    if (parameter.is_trained()) store.write(parameter.name, std::span(values));
  }
  std::vector<float> images = golden_values(store.map().at(kImages).type.elements(), 0, 1);
  for (size_t i = 0; i < images.size(); ++i) {
    const size_t picture = 4 * i / images.size();
    images[i] *= 1 - 0.25F * picture;
  }
  for (const Phase phase : {Phase::kTraining, Phase::kInference}) trainer.feed(phase, {images, std::array{1, 3, 5, 7}});

  const double loss = trainer.train(0, 0).base_loss;
  trainer.infer();
  const std::vector<float> logits = store.read_floats(kLogits);
  const int64_t classes = model.default_classes();
  return {{"loss", loss},
          {"logit_0_0", logits[0]},
          {"logit_1_1", logits[classes + 1]},
          {"logit_3_9", logits[3 * classes + 9]},
          {"logits_norm", norm(logits)},
          {"inference_norm", norm(store.read_floats(in_phase(Phase::kInference, kLogits)))},
          {"first_gradient_norm", norm(store.read_floats(gradient_name(parameters[0].name)))},
          {"gradient_norm", norm(store.read_floats(kGradients))}};
}

// With golden.tsv's tolerances.
void expect_near(const Pass& actual, const Pass& wanted) {
  for (const auto& [column, expected] : wanted) {
    const double tolerance =
        column.starts_with("logit_") ? 2e-3 : (column.ends_with("gradient_norm") ? 1e-2 : 1e-4) * expected;
    EXPECT_NEAR(actual.at(column), expected, tolerance) << column;
  }
}

Pass original_pass(const Model& model) {
  Pass pass;
  for (const auto& [column, text] : row_of("golden.tsv", model)) {
    if (column != "model" && column != "dataset") pass[column] = std::stod(text);
  }
  return pass;
}

class Golden : public testing::TestWithParam<const Model*> {
 protected:
  void SetUp() override {
    const std::set<std::string> one_of_each_family{"trivial",       "alexnet",        "vgg11",     "inception3",
                                                   "resnet50_v1.5", "resnet18_torch", "mobilenet", "resnet20",
                                                   "resnet20_v2",   "densenet40_k12"};
    if (std::getenv("CNNBENCH_TEST_ALL_MODELS") == nullptr && !one_of_each_family.contains(GetParam()->name)) {
      GTEST_SKIP() << "run ./dev test --full";
    }
  }
};

TEST_P(Golden, TunedAndLibraryKernelsMatchEachOtherAndTheOriginal) {
  const Model& model = *GetParam();
  const Pass tuned = golden_pass(model, KernelSet::kTuned);
  const Pass library = golden_pass(model, KernelSet::kLibrary);
  expect_near(tuned, library);
  if (!is_as_in_the_original(model)) return;
  expect_near(tuned, original_pass(model));
  expect_near(library, original_pass(model));
}

std::vector<const Model*> model_pointers() {
  std::vector<const Model*> models;
  for (const Model& model : all_models()) models.push_back(&model);
  return models;
}

INSTANTIATE_TEST_SUITE_P(All, Golden, testing::ValuesIn(model_pointers()), [](const auto& test) {
  return test_name(fmt::format("{}_{}", test.param->name, test.param->data_name));
});

TEST(Models, TheReferenceMatchesTheOriginal) {
  for (const auto& [name, data_name] :
       {std::pair{"resnet50", "imagenet"}, {"resnet20_v2", "cifar10"}, {"alexnet", "cifar10"}}) {
    const Model& model = find_model(name, data_name);
    expect_near(golden_pass(model, KernelSet::kReference), original_pass(model));
  }
}

TEST(Models, Bf16StaysCloseToFp32) {
  const Model& model = find_model("resnet50_v1.5", "imagenet");
  const Row row = row_of("golden.tsv", model);
  const std::map<std::string, double> pass = golden_pass(model, KernelSet::kTuned, DType::kBF16);
  for (const auto& [column, share] : {std::pair{"loss", 0.01}, {"logits_norm", 0.01}, {"gradient_norm", 0.03}}) {
    EXPECT_NEAR(pass.at(column) / std::stod(row.at(column)), 1, share) << column;
  }
}

}  // namespace
}  // namespace cnnbench
