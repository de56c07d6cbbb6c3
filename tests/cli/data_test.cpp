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

Outcome run_from(const TemporaryFolder& folder, const std::string& arguments) {
  return shell(fmt::format("cd '{}' && '{}' {}", folder.path().string(), PROGRAM, arguments));
}

TEST(DataCases, ARunAndVerifyAgreeOnEachDownload) {
  const TemporaryFolder folder;
  unpack_downloads(folder);
  for (const Row& row : read_table("downloads.tsv")) {
    const std::string data = row.at("folder") + " " + (row.at("flags") == "-" ? "" : row.at("flags"));
    const std::string evaluation = row.at("validation") == "-" ? "" : "--eval_during_training_every_n_steps=2";
    SCOPED_TRACE(data);
    const Outcome run = run_from(
        folder, fmt::format("--image_size=8 --batch_size=7 --num_warmup_batches=0 --num_batches=2 {} --data_dir={}",
                            evaluation, data));
    const Outcome check = run_from(folder, "data verify " + data);
    EXPECT_EQ(run.status, row.at("outcome") == "refuse" ? 1 : 0) << run.err;
    EXPECT_EQ(check.status, run.status) << check.err;
    EXPECT_EQ(run.err.empty(), row.at("outcome") == "run") << run.err;
    for (const std::string_view part : absl::StrSplit(row.at("message_contains"), ';')) {
      if (part == "-") continue;
      EXPECT_THAT(run.out + run.err, HasSubstr(part));
      EXPECT_THAT(check.out + check.err, HasSubstr(part));
    }
    if (run.status != 0) continue;
    EXPECT_THAT(run.out, HasSubstr(row.at("train") + " examples for training"));
    EXPECT_THAT(check.out, HasSubstr(fmt::format("for a model of {} classes", row.at("classes"))));
  }
}

TEST(DataCases, TheCommandThatARefusalPrintsWorks) {
  const TemporaryFolder folder;
  unpack_downloads(folder);
  for (const std::string data : {"kaggle_imagenet_root/ILSVRC", "kaggle_imagenet_root", "csv_labels", "kaggle_tfrec"}) {
    for (const std::string command :
         {"data verify ", "--image_size=8 --num_batches=1 --data_dir=", "--image_size=8 --num_batches=1 --data_dir "}) {
      const std::string refusal = run_from(folder, command + data).err;
      const size_t start = refusal.find("\n  cnnbench ");
      ASSERT_NE(start, std::string::npos) << refusal;
      const Outcome advised = run_from(folder, refusal.substr(start + 12, refusal.find('\n', start + 1) - start - 12));
      EXPECT_EQ(advised.status, 0) << refusal << advised.err;
    }
  }
}

TEST(DataCases, ATableMayComeThroughAPipe) {
  const TemporaryFolder folder;
  unpack_downloads(folder);
  const auto run = [&](const std::string& flags) {
    return shell(
        fmt::format("cd '{}' && cat csv_labels/train.csv | '{}' --image_size=8 --data_dir=csv_labels "
                    "--train_labels=/dev/stdin --train_dir=run {}",
                    folder.path().string(), PROGRAM, flags));
  };
  EXPECT_THAT(run("--num_batches=1 --validation_split=0.5").out, HasSubstr("3 examples for training"));
  EXPECT_THAT(run("--eval").out, HasSubstr("[3 examples]"));
}

TEST(DataCases, EvaluationTakesTheBackgroundAndOrientationFromTheCheckpoint) {
  const TemporaryFolder folder;
  unpack_downloads(folder);
  const std::string data = "--data_dir=transparent_drawings --train_dir=run ";
  EXPECT_EQ(run_from(folder, data + "--image_size=8 --num_batches=1 --background=white --exif_orientation").err, "");
  const auto logits = [&](const std::string& flags) {
    EXPECT_EQ(run_from(folder, data + "--eval --logits_file=logits " + flags).status, 0);
    return read_file(folder / "logits");
  };
  EXPECT_THAT(run_from(folder, data + "--eval").err, HasSubstr("--background=white --exif_orientation=true"));
  EXPECT_EQ(logits(""), logits("--background=white"));
  EXPECT_NE(logits(""), logits("--background=none"));
}

TEST(DataCases, ContainersResumeExactlyAndSplitOverRanks) {
  const TemporaryFolder folder;
  unpack_downloads(folder);
  for (const std::string name : {"webdataset", "parquet"}) {
    const auto flags = [&](const std::string& run, int batch, int steps) {
      return fmt::format(
          "--image_size=8 --num_classes=3 --num_warmup_batches=0 --data_dir={} --train_dir={} "
          "--batch_size={} --num_batches={}",
          (folder / name).string(), (folder / (name + run)).string(), batch, steps);
    };
    const auto last = [&](const std::string& run) { return folder / (name + run + "/model.ckpt-4.safetensors"); };
    record_of(flags("whole", 4, 4));
    for (const int steps : {2, 4}) record_of(flags("resumed", 4, steps));
    run_ranks(2, flags("ranks", 2, 4));
    EXPECT_EQ(largest_difference(last("whole"), last("resumed")), 0) << name;
    EXPECT_LT(largest_difference(last("whole"), last("ranks")), 1e-5) << name;
  }
}

TEST(DataCases, AConvertedSetScoresAsItsFoldersDo) {
  const TemporaryFolder temporary;
  const std::string folders = fixture("folders/clean"), records = temporary / "records", run = temporary / "run";
  ASSERT_EQ(run_program(fmt::format("data convert {} {}", folders, records)).status, 0);
  const auto trained = record_of(fmt::format("{} --data_dir={} --train_dir={}", kTrainAndEvaluate, records, run));
  EXPECT_EQ(trained["config"]["num_classes"], 4);
  auto scored = record_of(fmt::format("--eval --image_size=8 --data_dir={} --train_dir={}", folders, run));
  const double loss = trained["evaluations"].back()["loss"];
  EXPECT_NEAR(std::exchange(scored["evaluations"][0]["loss"], loss), loss, 1e-5);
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
