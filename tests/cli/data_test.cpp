#include <csignal>
#include <thread>

#include <absl/strings/str_split.h>

#include "data/manifest.h"
#include "formats/record_framing.h"
#include "support/jobs.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTrainAndEvaluate =
    "--image_size=8 --batch_size=7 --num_warmup_batches=0 --num_epochs=2 --eval_during_training_every_n_epochs=2";

void expect_outcome(const fs::path& folder, const Row& row, const std::string& evaluated) {
  SCOPED_TRACE(folder);
  const bool is_refused = row.at("outcome") == "refuse";
  const Outcome run = run_program(fmt::format("{} --data_dir='{}'", kTrainAndEvaluate, folder.string()));
  const Outcome check = run_program(fmt::format("data verify '{}'", folder.string()));
  EXPECT_EQ(run.status, is_refused ? 1 : 0) << run.err;
  EXPECT_EQ(check.status, run.status) << check.err;
  EXPECT_EQ(run.out.find(fmt::format("[{} examples]", evaluated)) == std::string::npos, is_refused);
  EXPECT_EQ(run.err.empty(), row.at("outcome") == "run") << run.err;
  for (const std::string_view part : absl::StrSplit(row.at("message_contains"), ';')) {
    if (part == "-") continue;
    EXPECT_THAT(check.out + check.err, HasSubstr(part));
    if (!is_refused) {
      EXPECT_THAT(run.err, HasSubstr(part));
    }
  }
}

TEST(DataCases, ARunAndVerifyAgreeOnEachSetOfRecords) {
  for (const Row& row : read_table("tfrecords/expected.tsv")) {
    if (row.at("split") == "validation") expect_outcome(fixture("tfrecords/" + row.at("case")), row, row.at("records"));
  }
}

TEST(DataCases, ARunAndVerifyAgreeOnEachSetOfFolders) {
  for (const Row& row : read_table("folders/expected.tsv")) {
    const TemporaryFolder temporary;
    expect_outcome(class_folders(row.at("case"), temporary), row, row.at("val_images"));
  }
}

TEST(DataCases, AConvertedSetScoresAsItsFoldersDo) {
  const TemporaryFolder temporary;
  const std::string folders = fixture("folders/clean"), records = temporary / "records", run = temporary / "run";
  ASSERT_EQ(run_program(fmt::format("data convert {} {}", folders, records)).status, 0);
  const auto trained = record_of(fmt::format("{} --data_dir={} --train_dir={}", kTrainAndEvaluate, records, run));
  EXPECT_EQ(trained["config"]["num_classes"], 4);
  const auto scored = record_of(fmt::format("--eval --image_size=8 --data_dir={} --train_dir={}", folders, run));
  EXPECT_EQ(scored["evaluations"][0], trained["evaluations"].back());
}

TEST(DataCases, FlowersAreRecognisedAndCanBeSynthetic) {
  const TemporaryFolder folder;
  fs::copy(fixture("flowers"), folder.path());
  for (int number = 1; number <= 6; ++number)
    write_file(folder / fmt::format("jpg/image_{:05}.jpg", number), read_file(fixture("images/progressive.JPEG")));
  const auto record = record_of(fmt::format("{} --data_dir={}", kTrainAndEvaluate, folder.path().string()));
  EXPECT_EQ(record["config"]["data_name"], "flowers");
  EXPECT_EQ(record["evaluations"].back()["examples"], 2);
  EXPECT_EQ(record_of("--data_name=flowers --image_size=8 --num_batches=1")["config"]["num_classes"], 102);
}

TEST(DataCases, AStoppedConversionLeavesNoShard) {
  const TemporaryFolder temporary;
  for (int i = 0; i < 2000; ++i) {
    fs::create_directories(temporary / fmt::format("large/{}", i % 2));
    fs::create_symlink(fixture("images/large_6000x4500.JPEG"), temporary / fmt::format("large/{}/{}.jpg", i % 2, i));
  }
  const fs::path records = temporary / "records";
  for (const int signal : {SIGTERM, SIGKILL}) {
    Process conversion(fmt::format("data convert {} {}", (temporary / "large").string(), records.string()));
    while (!fs::exists(records / kUnfinishedFolder) && conversion.is_running()) std::this_thread::yield();
    conversion.send(signal);
    EXPECT_NE(conversion.finish().status, 0);
    EXPECT_EQ(fs::is_empty(records), signal == SIGTERM);
  }
  EXPECT_THAT(run_program("--data_dir=" + records.string()).err, HasSubstr("has not finished"));
}

TEST(DataCases, WhatPassesALimitIsRefusedInLittleMemory) {
  const TemporaryFolder folder;
  const uint64_t length = kMaxReadBytes + 1;
  write_file(folder / "record/train-00000-of-00001",
             frame_record(bytes_of(std::span(&length, 1))).substr(kRecordHeaderBytes));
  fs::resize_file(folder / "record/train-00000-of-00001", length + kRecordFramingBytes);
  for (const std::string name : {"a", "b"})
    write_file(folder / ("pixels/" + name + "/1.jpg"), read_file(fixture("images/header_60000x60000.JPEG")));
  for (int i = 1; i <= 5; ++i)
    write_file(folder / fmt::format("nesting/data_batch_{}", i), std::string(1'000'000, '('));
  const std::pair<std::string, std::string> kLimits[] = {
      {"record", "the limit is 256.0 MiB"}, {"pixels", "100 megapixels"}, {"nesting", "64 deep"}};
  for (const auto& [name, message] : kLimits) {
    for (const std::string command : {"--batch_size=1 --data_dir=", "data verify "}) {
      const Outcome outcome = shell(
          fmt::format("ulimit -v 1048576; OMP_NUM_THREADS=2 '{}' {}{}", PROGRAM, command, (folder / name).string()));
      EXPECT_EQ(outcome.status, 1);
      EXPECT_THAT(outcome.out + outcome.err, HasSubstr(message));
    }
  }
}

class InflatedShards : public testing::Test {
 protected:
  std::string command(const std::string& cache) const {
    return fmt::format("CNNBENCH_CACHE_DIR='{}' '{}' data verify '{}'", (folder / cache).string(), PROGRAM,
                       fixture("tfrecords/gzip").string());
  }

  TemporaryFolder folder;
};

TEST_F(InflatedShards, ThatAreDamagedInTheCacheAreMadeAgain) {
  namespace fs = std::filesystem;
  const Outcome sound = shell(command("cache"));
  for (const bool keeps_index : {true, false}) {
    for (const double kept : {0.0, 0.5, 1.0}) {
      for (const fs::path& copy : fs::recursive_directory_iterator(folder / "cache/inflated shards")) {
        if (fs::is_directory(copy)) continue;
        std::string bytes = read_file(copy);
        bytes[100] ^= 1;
        write_file(copy, bytes.substr(0, kept * bytes.size()));
      }
      if (!keeps_index) fs::remove_all(folder / "cache/index");
      EXPECT_EQ(shell(command("cache")).out, sound.out) << kept;
    }
  }
}

TEST_F(InflatedShards, ThatDoNotFitInTheCacheGoElsewhere) {
  const std::string unshare = "unshare --user --map-root-user --mount";
  if (shell(unshare + " true").status != 0) GTEST_SKIP() << "this user may not make namespaces";
  const Outcome outcome = shell(fmt::format(R"({} sh -c "mount -t tmpfs -o size=8k none '{}' && {}")", unshare,
                                            folder.path().string(), command("cache")));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("No space left"));
}

}  // namespace
}  // namespace cnnbench
