#include <regex>

#include <gmock/gmock.h>

#include "base/file.h"
#include "base/lists.h"
#include "base/random.h"
#include "importer/importer.h"
#include "support/gpus.h"
#include "support/jobs.h"
#include "support/onnx_text.h"

// --model=FILE.onnx. tests/onnx compares the results with ONNX Runtime's.
namespace cnnbench {
namespace {

using testing::HasSubstr;

class OnnxModel : public testing::Test {
 protected:
  std::string model_of(const std::string& bytes) {
    write_file(file, bytes);
    return fmt::format("--model='{}' ", file.string());
  }
  static void expect_refusal(const std::string& arguments, const std::string& cause) {
    const Outcome outcome = run_program(arguments);
    EXPECT_EQ(outcome.status, 1) << arguments;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
  static double last_loss(const std::string& arguments) { return record_of(arguments)["steps"].back()["loss"]; }

  TemporaryFolder folder;
  const std::filesystem::path file = folder / "my model.onnx";
  const std::string small = model_of(onnx_file(kSmallClassifier));
  const std::string data = fmt::format(" --data_dir={} --batch_size=2 ", fixture("folders/clean/train").string());
  const std::string known = " --mean=0.5 --std=0.25 ";
  const std::string few_steps = " --precision=fp32 --num_warmup_batches=0 --num_batches=3 --init_learning_rate=0.1 ";
};

TEST_F(OnnxModel, OneMessageListsEveryOperatorThatIsMissing) {
  expect_refusal(model_of(onnx_file("a = Tan(images) b = Relu(a) c = Sinh(b) d = Tan(c) logits = my.Own(d)")),
                 "cannot run: cnnbench does not have the operators Sinh, Tan, my.Own.");
}

TEST_F(OnnxModel, AFileThatIsNoClassifierIsRefused) {
  expect_refusal(model_of(onnx_file("logits = Relu(images)")), "one row of scores for each picture");
  expect_refusal(model_of(onnx_file("logits = Flatten(images)", "float[N,1,8,8] images")), "[any, 1, 8, 8]");
  expect_refusal(model_of(onnx_file("logits = Flatten(absent)")), "\"absent\", which nothing has written");
}

TEST_F(OnnxModel, ADamagedHugeOrDeepFileIsRefused) {
  const std::string whole = onnx_file(kSmallClassifier);
  expect_refusal(model_of(whole.substr(0, whole.size() / 2)), "damaged, cut short");
  expect_refusal(model_of(""), "it is not an ONNX file");
  std::filesystem::resize_file(file, int64_t{3} << 30);
  expect_refusal(small, "larger than the 2 GiB");
  expect_refusal(model_of(onnx_file("a = Flatten(images) b = ConstantOfShape(i_99999_99999_99999) logits = Add(a, b)")),
                 "ConstantOfShape");

  std::string nested = "logits = Flatten(images)";
  for (int level = 0; level < 100; ++level)
    nested = fmt::format("logits = If<then_branch = g () => (float logits) {{ {} }}>(images)", nested);
  expect_refusal(model_of(onnx_file(nested)), "levels deep");
}

TEST_F(OnnxModel, RealDataNeedsThePreprocessing) {
  expect_refusal(small + data + "--num_batches=1", "--mean");
  EXPECT_EQ(run_program(small + data + known + "--num_batches=1").status, 0);
  EXPECT_EQ(run_program(small + data + "--input_preprocessor=torchvision --num_batches=1").status, 0);
}

TEST_F(OnnxModel, ClassNamesComeFromAListOrAFile) {
  const std::string classify = "classify " + fixture("folders/clean/train").string() + " " + small + known;
  const Outcome listed = run_program(classify + "--class_names=one,two,three,four,five");
  ASSERT_EQ(listed.status, 0) << listed.err;
  EXPECT_TRUE(std::regex_search(listed.out, std::regex("one|two|three|four|five"))) << listed.out;

  write_file(folder / "names.txt", "\xEF\xBB\xBFone\r\ntwo\r\nthree\r\nfour\r\nfive\r\n\r\n");
  EXPECT_EQ(run_program(classify + "--class_names=" + (folder / "names.txt").string()).out, listed.out);
  expect_refusal(classify + "--class_names=one,two", "--class_names has 2 names");
}

TEST_F(OnnxModel, ACheckpointNeedsNoModelFile) {
  const auto train = [&](const char* run, int steps) {
    const std::string place = fmt::format("--train_dir={} --num_batches={}", (folder / run).string(), steps);
    const Outcome outcome = run_program(small + data + known +
                                        "--num_warmup_batches=0 --init_learning_rate=0.01 --kernels=library " + place);
    ASSERT_EQ(outcome.status, 0) << outcome.err;
  };
  train("whole", 4);
  train("parts", 2);
  std::filesystem::remove(file);
  train("parts", 4);
  EXPECT_EQ(largest_difference(folder / "whole/model.ckpt-4.safetensors", folder / "parts/model.ckpt-4.safetensors"),
            0);
  EXPECT_EQ(run_program("--eval --train_dir=" + (folder / "parts").string() + data).status, 0);
}

TEST_F(OnnxModel, FineTuningResumesWithNoModel) {
  const std::string task = "finetune --train_dir=" + (folder / "run").string() + data;
  ASSERT_EQ(run_program(task + small + known + "--num_batches=2").status, 0);
  const Outcome resumed = run_program(task + "--num_batches=4");
  EXPECT_EQ(resumed.status, 0) << resumed.err;
}

TEST_F(OnnxModel, ABatchNormThatIsAProductAndASumIsFolded) {
  const std::string task =
      model_of(onnx_file(R"(a = Conv(images, w_32_3_1_1)  b = Mul(a, v_32_1_1)  c = Add(b, w_32_1_1)
      d = Relu(c)  e = GlobalAveragePool(d)  f = Flatten(e)  logits = Gemm(f, w_32_4))")) +
      data + known;
  const nlohmann::json ops = record_of(task + "--forward_only --profile --num_batches=2")["ops"];
  EXPECT_THAT(ops.dump(), testing::AllOf(HasSubstr("Conv2D"), testing::Not(HasSubstr("\"Mul\""))));
  const auto loss_with = [&](const char* kernels) {
    return record_of(fmt::format("{} --eval --kernels={} --eval_dir={}", task, kernels,
                                 (folder / "eval").string()))["evaluations"][0]["loss"]
        .get<double>();
  };
  EXPECT_NEAR(loss_with("tuned"), loss_with("reference"), 1e-5);
}

TEST_F(OnnxModel, EveryBackEndTrainsAlike) {
  // A GPU gets its pictures as bytes. These need no resize, so it gets the same ones.
  Random random(1);
  for (const char* name : {"a/1.ppm", "b/1.ppm"}) {
    std::string pixels(size_t{8} * 8 * 3, 0);
    for (char& byte : pixels) byte = static_cast<char>(random.below(256));
    write_file(folder / "pictures" / name, "P6 8 8 255\n" + pixels);
  }
  const std::string exact = "--batch_size=2 --crop_area=1,1 --data_dir=" + (folder / "pictures").string() + known;
  for (const char* nodes : {kSmallClassifier, kOddClassifier}) {
    const std::string task = fmt::format("{}{}{}", model_of(onnx_file(nodes)), exact, few_steps);
    const double expected = last_loss(task + "--kernels=reference");
    std::vector<std::string> others{"--kernels=library", "--kernels=tuned"};
    if (!kEmulator.empty()) others.push_back(fmt::format("--device=gpu --nvidia_libraries={}", kEmulator));
    for (const std::string& other : others) EXPECT_NEAR(last_loss(task + other), expected, 1e-4) << other;

    const std::string record = folder / "xpu.json";
    const Outcome xpu =
        Process(fmt::format("{} --device=xpu --result_file={}", task, record), "CNNBENCH_XPU_ON_CPU=1").finish();
    ASSERT_EQ(xpu.status, 0) << xpu.err;
    EXPECT_NEAR(nlohmann::json::parse(read_text_file(record))["steps"].back()["loss"], expected, 1e-4);
  }
}

TEST_F(OnnxModel, TheManualListsEveryOperator) {
  std::string text = read_text_file(fixture("../../docs/onnx.md"));
  text = text.substr(text.find("|---|", text.find("## Operators")));
  text = std::regex_replace(text.substr(0, text.find("\n\n")), std::regex(R"(\n\|[^|]*)"), "");
  const std::regex word(R"(\w+)");
  std::vector<std::string> listed(std::sregex_token_iterator(text.begin(), text.end(), word), {});
  std::ranges::sort(listed);
  EXPECT_EQ(listed, onnx_operators());
}

}  // namespace
}  // namespace cnnbench
