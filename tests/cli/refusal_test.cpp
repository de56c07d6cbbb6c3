#include <algorithm>

#include "support/files.h"
#include "support/process.h"

namespace cnnbench {
namespace {

std::string data(const std::string& name) { return "--data_dir='" + fixture("tfrecords/" + name).string() + "'"; }

TEST(Refusal, IsOneLineAndStatus1BeforeTheLogBegins) {
  const std::pair<std::string, std::string> kFaults[] = {
      {"--modle=resnet50", "FATAL Flags parsing error: Unknown command line flag 'modle'. Did you mean --model?"},
      {"--model=resnet_50", "Did you mean resnet50?"},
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
    EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1);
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

TEST(Refusal, RespectsAnAddressSpaceLimit) {
  const Outcome outcome = shell("ulimit -v 2000000; '" PROGRAM "' --model=resnet50 --num_intra_threads=2");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("The largest that fits is --batch_size="));
}

}  // namespace
}  // namespace cnnbench
