#include <algorithm>

#include "base/file.h"
#include "support/files.h"
#include "support/process.h"

namespace cnnbench {
namespace {

std::string data(const std::string& name) { return "--data_dir='" + fixture("tfrecords/" + name).string() + "'"; }

TEST(Refusal, IsOneLineAndStatus1BeforeTheLogBegins) {
  const std::pair<std::string, std::string> kFaults[] = {
      {"--modle=resnet50", "FATAL Flags parsing error: Unknown command line flag 'modle'. Did you mean --model?"},
      {"--model=resnet_50", "Did you mean resnet50?"},
      {"--model=resnet18", "Did you mean resnet18_torch?"},
      {"--model=MobileNet-V3-Large", "Did you mean mobilenetv3_large_100?"},
      {"--model=efficientnet_b0.ra_in1k", "--init_weights=hf://timm/efficientnet_b0.ra_in1k"},
      {"--model=vgg13 --drop_path=0.1", "--drop_path is for"},
      {"--model=convnext_tiny --drop_path=1", "--drop_path must be less than 1"},
      {"modles", "Did you mean models?"},
      {"--data_dir=/no/such/folder", "/no/such/folder does not exist"},
      {data("no_shards"), "holds no TFRecord shards"},
      {data("truncated_record"), "train-00003-of-00004 is damaged: the record at offset 17647"},
      {data("unknown_features"), "pixels"},
      {"--model=resnet152 --batch_size=1000000", "OOM when allocating tensor"},
      {"--result_file=/proc/version/run.json", "cannot write /proc/version/run.json"},
  };
  for (const auto& [arguments, message] : kFaults) {
    SCOPED_TRACE(arguments);
    const Outcome outcome = run_program(arguments);
    EXPECT_EQ(outcome.status, 1);
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, HasSubstr(message));
    EXPECT_THAT(outcome.err, testing::MatchesRegex("[^\n]*\n(  [^\n]*\n)?")) << "only a command may follow";
  }
}

TEST(Refusal, ADamagedPayloadEndsTheRunWithNoResult) {
  const TemporaryFolder folder;
  const Outcome outcome =
      run_program(data("flipped_byte") + " --batch_size=2 --result_file=" + (folder / "run.json").string());
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("train-00001-of-00004 is damaged: the record at offset 7490"));
  EXPECT_THAT(outcome.out, testing::Not(HasSubstr("total images")));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST(Refusal, NoOutputReplacesAnInput) {
  const TemporaryFolder folder;
  std::filesystem::copy(fixture("released/802fe32"), folder.path(), std::filesystem::copy_options::recursive);
  const std::string weights = "run/model.ckpt-30.safetensors";
  std::filesystem::create_symlink(weights, folder / "link");
  write_file(folder / "flags", "--batch_size=4");
  const auto run = [&](const std::string& arguments) {
    return shell(fmt::format("cd '{}' && '{}' {}", folder.path().string(), PROGRAM, arguments));
  };
  const std::string evaluate =
      "--eval --model=resnet20 --data_name=cifar10 --data_dir=records --kernels=library "
      "--eval_dir=events --flagfile=flags ";
  const std::pair<std::string, std::string> kSlips[] = {
      {evaluate + "--init_weights=link --logits_file=", weights},
      {evaluate + "--train_dir=run --logits_file=", weights},
      {evaluate + "--train_dir=run --result_file=", "flags"},
      {evaluate + "--train_dir=run --result_file=", "records/cnnbench.json"},
      {evaluate + "--train_dir=run --logits_file=record.json --result_file=", "record.json"},
      {"export --train_dir=run --out=", "run/checkpoint"}};
  for (const auto& [flags, file] : kSlips) {
    const std::string before = read_file(folder / file);
    EXPECT_THAT(run(flags + file).err, HasSubstr("would replace")) << flags;
    EXPECT_TRUE(read_file(folder / file) == before) << flags;
    write_file(folder / file, before);
  }
  for (int time = 0; time < 2; ++time) {
    EXPECT_EQ(run(evaluate + "--train_dir=run --logits_file=run/logits --result_file=run/record").status, 0);
    EXPECT_EQ(run("export --train_dir=run --out=run/model.onnx").status, 0);
  }
}

// JPEGMEM is libjpeg's own limit on its memory.
TEST(Refusal, TooLittleMemoryForAPictureDoesNotSkipIt) {
  const TemporaryFolder folder;
  for (const char* name : {"a/1.jpg", "b/1.jpg"})
    write_file(folder / name, read_file(fixture("images/progressive.JPEG")));
  write_file(folder / "a/2.jpg", read_file(fixture("images/baseline_444.JPEG")));
  const Outcome outcome = shell("JPEGMEM=1 '" PROGRAM "' --num_batches=1 --data_dir=" + folder.path().string());
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr("too little memory"), testing::Not(HasSubstr("skipping"))));
}

TEST(Refusal, RespectsAnAddressSpaceLimit) {
  const Outcome outcome = shell("ulimit -v 2000000; '" PROGRAM "' --model=resnet50 --num_intra_threads=2");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("The largest that fits is --batch_size="));
  EXPECT_THAT(outcome.err,
              testing::ContainsRegex("To keep 64 images per step, give --batch_size=[0-9]+ --gradient_acc"));
}

}  // namespace
}  // namespace cnnbench
