#include "formats/safetensors.h"

#include "checkpoint/init_weights.h"
#include "formats/torch_order.h"
#include "support/files.h"

namespace cnnbench {
namespace {

using namespace std::string_literals;

std::string with_length(const std::string& header) {
  const uint64_t length = header.size();
  return std::string(bytes_of(std::span(&length, 1))) + header;
}

TEST(Safetensors, ReadsSixteenBitFloats) {
  const TemporaryFolder folder;
  write_file(folder / "file", with_length(R"({"a":{"dtype":"BF16","shape":[1],"data_offsets":[0,2]},)"
                                          R"("b":{"dtype":"F16","shape":[],"data_offsets":[2,4]}})") +
                                  "\xC0\x3F\x00\xC0"s);
  const SafetensorsFile file(folder / "file");
  EXPECT_THAT(file.read_floats("a"), testing::ElementsAre(1.5));
  EXPECT_THAT(file.read_floats("b"), testing::ElementsAre(-2));
}

TEST(Safetensors, ADamagedHeaderIsRefusedWithItsCause) {
  const TemporaryFolder folder;
  const std::pair<std::string, const char*> files[] = {
      {"", "cut off"},
      {"<!DOCTYPE html>", "does not start with a safetensors header"},
      {with_length("[]"), "no valid safetensors header"},
      {with_length(R"({"a":{"dtype":"F32"}})"), "no valid safetensors header"},
      {with_length(std::string(100'000, '[')), "64 deep"},
      {with_length(R"({"a":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}})") + "1234", "cut off"},
      {with_length(R"({"a":{"dtype":"F32","shape":[4611686018427387905],"data_offsets":[0,4]}})") + "1234",
       "does not fit its shape"},
      {with_length(R"({"a":{"dtype":"F32","shape":[1],"data_offsets":[-4,0]}})"), "has invalid data offsets"},
  };
  for (const auto& [bytes, cause] : files) {
    write_file(folder / "file", bytes);
    EXPECT_THAT(refusal_of([&] { return SafetensorsFile(folder / "file").metadata(); }), HasSubstr(cause));
  }
}

TEST(TorchOrder, PutsOutputsFirstAndTapsLast) {
  const Shape shape{1, 2, 3, 2};
  const std::vector<float> ours{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  EXPECT_THAT(torch_shape(shape), testing::ElementsAre(2, 3, 1, 2));
  EXPECT_THAT(to_torch_order(ours, shape), testing::ElementsAre(0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11));
  EXPECT_EQ(from_torch_order(to_torch_order(ours, shape), shape), ours);
}

TEST(TorchOrder, EquivalentShapesLoad) {
  EXPECT_EQ(shape_to_load({5, 3}, {1, 1, 3, 5}), (Shape{1, 1, 3, 5}));
  EXPECT_EQ(shape_to_load({1, 4, 2}, {8}), Shape{8});
  // Two channels at two positions: PyTorch has the channel first, and we have the position first.
  EXPECT_THAT(from_torch_order({0, 1, 2, 3}, shape_to_load({1, 2, 1, 2}, {4, 1}).value_or(Shape{4})),
              testing::ElementsAre(0, 2, 1, 3));
  EXPECT_EQ(shape_to_load({3, 5}, {1, 1, 3, 5}), std::nullopt);
  EXPECT_EQ(shape_to_load({3, 5}, {3, 5}), std::nullopt);
  EXPECT_EQ(shape_to_load({1, 5, 2}, {8}), std::nullopt);
}

// torchvision's ResNet-18, in which each tensor is filled with the length of its name.
class TorchWeights : public testing::Test {
 protected:
  TorchWeights() {
    add_conv("conv1", "bn1", {64, 3, 7, 7});
    for (int64_t stage = 1, inputs = 64; stage <= 4; ++stage) {
      const int64_t width = 32 << stage;
      for (const int block : {0, 1}) {
        const std::string prefix = fmt::format("layer{}.{}.", stage, block);
        add_conv(prefix + "conv1", prefix + "bn1", {width, inputs, 3, 3});
        add_conv(prefix + "conv2", prefix + "bn2", {width, width, 3, 3});
        if (inputs != width) add_conv(prefix + "downsample.0", prefix + "downsample.1", {width, inputs, 1, 1});
        inputs = width;
      }
    }
    add("fc.weight", {10, 512});
    add("fc.bias", {10});
  }

  void add(const std::string& name, const Shape& shape) {
    const TensorType type{DType::kF32, shape};
    tensors[name] = {type, [=](ByteSink sink) {
                       const std::vector<float> values(type.elements(), name.size());
                       sink(bytes_of(std::span(values)));
                     }};
  }

  void add_conv(const std::string& conv, const std::string& norm, const Shape& shape) {
    add(conv + ".weight", shape);
    for (const char* leaf : {".weight", ".bias", ".running_mean", ".running_var"}) add(norm + leaf, {shape[0]});
    add(norm + ".num_batches_tracked", {});
  }

  Trainer load(const char* model, int64_t classes, Mode mode = Mode::kForwardOnly) {
    write_safetensors(folder / "weights", {}, tensors);
    const Config config{.mode = mode,
                        .model = &find_model(model, "imagenet"),
                        .network = {1, 32, classes},
                        .init_weights = folder / "weights"};
    Trainer trainer(*backend, make_plan(config.plan_options(), *backend, {}));
    open_init_weights(config, trainer.parameters())(trainer);
    return trainer;
  }

  TemporaryFolder folder;
  std::map<std::string, TensorToWrite> tensors;
  std::unique_ptr<Backend> backend = make_cpu_backend(KernelSet::kReference);
};

TEST_F(TorchWeights, GoToTheirLayersAndAnotherClassCountKeepsTheLastOneNew) {
  const Trainer same = load("resnet18_torch", 10);
  EXPECT_EQ(same.store().get<float>("conv3/block1/shortcut/moving_mean"), "layer2.0.downsample.1.running_mean"s.size());
  EXPECT_EQ(same.store().get<float>("conv5/block2/b/kernel"), "layer4.1.conv2.weight"s.size());
  EXPECT_EQ(same.store().get<float>("logits/bias"), "fc.bias"s.size());

  testing::internal::CaptureStderr();
  EXPECT_EQ(load("resnet18_torch", 3).store().get<float>("logits/bias"), 0);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              HasSubstr("has 10 classes and this run has 3, so the last layer starts anew"));
  EXPECT_THAT(refusal_of([&] { load("resnet18_torch", 3, Mode::kEvaluate); }), HasSubstr("--num_classes=10"));
}

TEST_F(TorchWeights, LoadBehindTheirWrappersPrefixes) {
  for (const auto& [name, tensor] : std::exchange(tensors, {})) tensors["model._orig_mod.module." + name] = tensor;
  EXPECT_EQ(load("resnet18_torch", 10).store().get<float>("logits/bias"), "fc.bias"s.size());
}

TEST_F(TorchWeights, AHeadOfAnotherShapeStartsAnew) {
  add("fc.weight", {10, 256});
  EXPECT_EQ(load("resnet18_torch", 10).store().get<float>("logits/bias"), 0);
  std::erase_if(tensors, [](const auto& tensor) { return tensor.first.starts_with("fc."); });
  add("fc.1.weight", {10, 512});
  EXPECT_THAT(refusal_of([&] { load("resnet18_torch", 10, Mode::kEvaluate); }),
              HasSubstr("has no last layer that fits"));
}

TEST_F(TorchWeights, AGitLfsPointerIsNamed) {
  write_file(folder / "weights", "version https://git-lfs.github.com/spec/v1\noid sha256:80c4\nsize 46807446\n");
  const Config config{.model = &find_model("resnet18_torch", "imagenet"), .init_weights = folder / "weights"};
  EXPECT_THAT(refusal_of([&] { open_init_weights(config, {}); }), HasSubstr("git lfs pull"));
}

TEST_F(TorchWeights, OfAnotherModelAreRefused) {
  EXPECT_THAT(refusal_of([&] { load("resnet34_torch", 10); }), HasSubstr("it has no layer1.2.conv1.weight"));
  EXPECT_THAT(refusal_of([&] { load("resnet50", 10); }), HasSubstr("only models such as resnet50_torch"));
  add("layer1.2.conv1.weight", {1});
  EXPECT_THAT(refusal_of([&] { load("resnet18_torch", 10); }), HasSubstr("the model has no layer1.2.conv1.weight"));
}

}  // namespace
}  // namespace cnnbench
