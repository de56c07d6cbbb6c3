#include <absl/strings/str_split.h>

#include "checkpoint/train_dir.h"
#include "cli/configure.h"
#include "formats/torch_order.h"
#include "support/fake_hub.h"
#include "support/process.h"

// Runs that start from timm's weights, on the hub or in a folder.
namespace cnnbench {
namespace {

namespace fs = std::filesystem;

class Pretrained : public testing::Test {
 protected:
  Pretrained() { save(true); }

  // The weights are a ResNet-18 that takes every picture for class 217. configure() needs only its last layer.
  void save(bool only_head) {
    const Model& model = find_model("resnet18_torch", "imagenet");
    std::map<std::string, TensorToWrite> tensors;
    for (const Parameter& parameter :
         build_network(model, {1, 32, description["num_classes"].get<int64_t>()}).parameters) {
      if (only_head && !parameter.name.starts_with(kLastLayer)) continue;
      const TensorType type{DType::kF32, torch_shape(parameter.shape)};
      const bool is_last_bias = parameter.name == "logits/bias";
      tensors[torch_name(model, parameter.name)] = {type, [=](ByteSink sink) {
                                                      std::vector<float> values(type.elements());
                                                      if (is_last_bias) values[217 % values.size()] = 1;
                                                      sink(bytes_of(std::span(values)));
                                                    }};
    }
    write_safetensors(folder / "model/model.safetensors", {}, tensors);
    write_file(folder / "model/config.json", description.dump());
    for (const char* file : {"config.json", "model.safetensors"}) hub.files[file] = read_file(folder / "model" / file);
  }

  // Makes a folder of these classes, with two pictures in each, and returns its flag.
  std::string data(std::initializer_list<const char*> classes) const {
    fs::remove_all(folder / "data");
    for (const char* name : classes) {
      for (const char* picture : {"a.jpg", "b.jpg"})
        write_file(folder / "data" / name / picture, read_file(fixture("images/baseline_444.JPEG")));
    }
    return " --data_dir=" + (folder / "data").string();
  }

  static Config configured(const std::string& line) {
    return configure(parse_flags(std::vector<std::string>(absl::StrSplit(line, ' ', absl::SkipEmpty()))));
  }

  static std::string refusal(const std::string& line) {
    return refusal_of([&] { configured(line); });
  }

  nlohmann::json description = nlohmann::json::parse(R"({"architecture": "resnet18", "num_classes": 1000,
      "pretrained_cfg": {"input_size": [3, 32, 32], "interpolation": "bicubic", "crop_pct": 0.95,
                         "mean": [0.5, 0.5, 0.5], "std": [0.2, 0.4, 1.0]}})");
  FakeHub hub;
  TemporaryFolder folder;
  const std::string from_hub = "--device=cpu --init_weights=hf://owner/name";
  const std::string from_folder = "--device=cpu --init_weights=" + (folder / "model").string();
  const std::string from_file = from_folder + "/model.safetensors --model=resnet18_torch";
};

TEST_F(Pretrained, FinetuneFitsTheImageSizeAndTheSplitToTheData) {
  description["pretrained_cfg"]["input_size"] = {3, 224, 224};
  save(false);
  for (const char* name : {"small/a/1.ppm", "small/a/2.ppm", "small/b/1.ppm", "small/b/2.ppm"})
    write_file(folder / name, "P6 45 44 255\n" + std::string(size_t{45} * 44 * 3, 'x'));
  const auto recipe = [&](const fs::path& data) {
    const std::string log = run_program(fmt::format("finetune --dry_run {} --data_dir='{}' --train_dir='{}'", from_hub,
                                                    data.string(), (folder / "run").string()))
                                .out;
    return log.substr(0, log.find('\n'));
  };
  EXPECT_THAT(recipe(folder / "small"), testing::StartsWith("Recipe:      --validation_split=0.5 --image_size=192 "));
  EXPECT_THAT(recipe(fixture("folders/clean")), testing::StartsWith("Recipe:      --crop_area="));
}

TEST_F(Pretrained, ClassifyNamesImageNetsClasses) {
  save(false);
  for (const std::string& source : {from_hub, from_file}) {
    const Outcome outcome = run_program(
        fmt::format("classify {} --top_classes=2 {}", fixture("images/baseline_444.JPEG").string(), source));
    EXPECT_THAT(outcome.out, testing::EndsWith("444.JPEG: English springer 0.3%, tench 0.1%\n")) << outcome.err;
  }
}

TEST_F(Pretrained, TheConfigGivesTheFlagsThatWereNotGiven) {
  for (const std::string& source : {from_hub, from_folder}) {
    const Config config = configured(source);
    EXPECT_EQ(config.model->name, "resnet18_torch");
    EXPECT_EQ(config.network.image_size, 32);
    EXPECT_EQ(config.preprocessing.resize, ResizeMethod::kAntialiasedBicubic);
    EXPECT_EQ(config.preprocessing.crop_fraction, 0.95);
    EXPECT_THAT(config.preprocessing.normalization.deviation, testing::ElementsAre(51, 102, 255));
    EXPECT_EQ(read_file(config.init_weights), hub.files["model.safetensors"]);
  }
  const Config config = configured(from_folder + " --image_size=64 --mean=0 --crop_mode=squash");
  EXPECT_THAT(config.preprocessing.evaluation_size({100, 200}), testing::FieldsAre(67, 67));
  EXPECT_THAT(config.preprocessing.normalization.mean, testing::Each(0));
  EXPECT_EQ(configured(from_folder + " --input_preprocessor=default").preprocessing.pipeline, Pipeline::kImageNet);
}

TEST_F(Pretrained, ABareFileKeepsTorchvisionsPreprocessingAndSaysSo) {
  testing::internal::CaptureStderr();
  const Preprocessing preprocessing = configured(from_file + data({"cat", "dog"})).preprocessing;
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("torchvision's preprocessing is assumed"));
  EXPECT_EQ(preprocessing.resize, ResizeMethod::kAntialiased);
  EXPECT_EQ(preprocessing.evaluation_size({500, 500}).height, 256);
  EXPECT_EQ(preprocessing.normalization.mean, kTorchvisionNormalization.mean);
}

TEST_F(Pretrained, EachFaultIsNamedBeforeTheWeightsAreDownloaded) {
  EXPECT_THAT(refusal(from_hub + " --model=resnet50"), HasSubstr("which is --model=resnet18_torch here"));
  EXPECT_THAT(refusal(from_folder + " --std=1,0,1"), HasSubstr("--std=1,0,1: must be"));
  EXPECT_THAT(refusal(from_folder + " --mean=124,116,104"), HasSubstr("from 0 to 1"));
  EXPECT_THAT(refusal(from_folder + " --crop_fraction=0"), HasSubstr("at least 0.1"));
  EXPECT_THAT(refusal(from_folder + "/.."), HasSubstr("a folder with no config.json"));
  EXPECT_THAT(refusal(from_folder + " --result_file=" + (folder / "model/config.json").string()),
              HasSubstr("would replace"));
  EXPECT_THAT(refusal("--mean=0.5"), HasSubstr("needs --input_preprocessor=torchvision"));
  description["pretrained_cfg"]["crop_mode"] = "border";
  save(true);
  EXPECT_THAT(refusal(from_hub), HasSubstr("Give --crop_mode to override it"));
  EXPECT_NO_THROW(configured(from_folder + " --crop_mode=center"));
  description["architecture"] = "swin_tiny";
  save(true);
  EXPECT_THAT(refusal(from_hub), HasSubstr("the architecture \"swin_tiny\", which cnnbench does not have"));
  EXPECT_EQ(hub.storage.count(), 0);
}

TEST_F(Pretrained, FoldersNamedBySynsetOrNumberGetImageNetsOutputs) {
  for (const std::string& source : {from_folder, from_file, from_file + " --num_classes=1000"}) {
    const Config config = configured(source + " --eval" + data({"n02102040", "10", "009"}));
    ASSERT_EQ(config.network.classes, 1000);
    EXPECT_EQ(config.class_names[9], "009");
    EXPECT_EQ(config.class_names[10], "10");
    EXPECT_EQ(config.class_names[217], "n02102040");
  }
  EXPECT_THAT(refusal(from_file + " --eval" + data({"7", "007"})), HasSubstr("are the same class"));
  EXPECT_THAT(refusal(from_file + " --eval" + data({"1", "1000"})), HasSubstr("seem to count from 1"));
  EXPECT_EQ(configured(from_file + " --eval --label_offset=-1" + data({"1", "1000"})).class_names[999], "1000");
  EXPECT_EQ(configured(from_folder + data({"n01440764", "n02102040"})).network.classes, 2)
      << "training gets a new head";
}

TEST_F(Pretrained, FoldersWithOtherNamesAreRefusedUnlessTheNumberOfClassesIsGiven) {
  const std::string pets = " --eval" + data({"cat", "dog"});
  EXPECT_THAT(refusal(from_folder + pets), HasSubstr("Name the folders by synset id"));
  EXPECT_EQ(configured(from_file + pets + " --num_classes=1000").class_names[1], "dog");

  description["num_classes"] = 3;
  description["label_names"] = {"frog", "dog", "cat"};
  save(true);
  EXPECT_THAT(configured(from_folder + pets).class_names, testing::ElementsAre("frog", "dog", "cat"));
  EXPECT_THAT(refusal(from_folder + " --eval" + data({"0", "1"})), HasSubstr("has no class \"0\""));
}

TEST_F(Pretrained, AreEvaluatedFineTunedAndResumedWithoutTheHub) {
  save(false);
  const std::string quick = " --batch_size=2 --kernels=library" + data({"n01440764", "n02102040"});
  const std::string evaluate = " --eval --eval_dir=" + (folder / "eval").string();
  EXPECT_EQ(record_of("launch -np 2 " + from_hub + quick + evaluate)["evaluations"][0]["top_1"], 0.5);
  EXPECT_EQ(hub.storage.count(), 1);

  const std::string run = " --train_dir=" + (folder / "run").string();
  const std::string train = from_hub + quick + run + " --num_warmup_batches=0";
  EXPECT_THAT(run_program(train + " --num_batches=1").err, HasSubstr("the last layer starts anew"));
  description["architecture"] = "resnet50";
  save(true);
  EXPECT_THAT(run_program(from_folder + quick + run).err, HasSubstr("is a checkpoint of --model=resnet18_torch"));

  hub.server.stop();
  fs::remove_all(hub.home / "hub");
  const Outcome resumed = run_program(train + " --num_batches=2");
  ASSERT_EQ(resumed.status, 0) << resumed.err;
  const Checkpoint checkpoint(list_checkpoints(folder / "run").at(0));
  EXPECT_EQ(checkpoint.position.step, 2);
  EXPECT_EQ(checkpoint.image_size, 32);
  EXPECT_EQ(checkpoint.resize_method, "pillow_bicubic");
  const std::string further = " --model=resnet18_torch --init_weights=" + checkpoint.file().path().string();
  for (const std::string& flags : {evaluate + run, further}) {
    const Preprocessing preprocessing = configured(flags + quick).preprocessing;
    EXPECT_EQ(preprocessing.crop_fraction, 0.95) << flags;
    EXPECT_THAT(preprocessing.normalization.mean, testing::Each(127.5)) << flags;
  }
}

}  // namespace
}  // namespace cnnbench
