#include <fstream>
#include <thread>

#include <absl/strings/str_split.h>

#include "base/file.h"
#include "data/cached_source.h"
#include "data/shards/tf_example.h"
#include "formats/record_framing.h"
#include "support/data.h"
#include "support/files.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

TEST(Records, EveryFolderHasItsExpectedOutcome) {
  for (const Row& row : read_table("tfrecords/expected.tsv")) {
    SCOPED_TRACE(row.at("case") + " " + row.at("split"));
    Totals totals;
    testing::internal::CaptureStderr();
    const std::string refusal = refusal_of([&] {
      totals = read_all(fixture("tfrecords/" + row.at("case")),
                        row.at("split") == "train" ? Split::kTraining : Split::kValidation);
    });
    const std::string warnings = testing::internal::GetCapturedStderr() + totals.skipped;

    const bool refused = row.at("outcome") == "refuse";
    if (!refused) {
      EXPECT_EQ(totals.usable, std::stoi(row.at("records"))) << refusal;
      EXPECT_EQ(totals.label_sum, std::stoi(row.at("label_sum")));
    }
    if (row.at("outcome") == "run") {
      EXPECT_EQ(warnings, "");
      continue;
    }
    for (const std::string_view part : absl::StrSplit(row.at("message_contains"), ';'))
      EXPECT_THAT(refused ? refusal : warnings, HasSubstr(part));
    if (row.at("bad_record_offset") != "-") {
      EXPECT_THAT(refusal, HasSubstr("offset " + row.at("bad_record_offset")));
    }
  }
}

TEST(Records, AnOffsetShiftsEveryLabel) {
  Example example;
  const auto source = open_folder(fixture("tfrecords/clean"), Split::kTraining, {.classes = 1000, .offset = -1});
  int sum = 0;
  for (int64_t index = 0; index < source->size(); ++index) {
    source->read(index, example);
    sum += example.label;
  }
  EXPECT_EQ(sum, 9396 - 24);
}

class CopiedRecords : public testing::Test {
 protected:
  CopiedRecords() { fs::copy(fixture("tfrecords/clean"), folder.path()); }

  TemporaryFolder folder;
  fs::path shard = folder / "train-00001-of-00004";
};

TEST_F(CopiedRecords, AreFoundInATrainFolderAndWithExtensions) {
  fs::create_directory(folder / "train");
  for (int i = 0; i < 4; ++i) {
    const std::string name = fmt::format("train-0000{}-of-00004", i);
    fs::rename(folder / name, folder / ("train/" + name + ".tfrecord"));
  }
  EXPECT_EQ(read_all(folder.path()).usable, 24);
}

TEST_F(CopiedRecords, AreIndexedAgainWhenAShardChanges) {
  EXPECT_EQ(read_all(folder.path()).usable, 24);
  EXPECT_EQ(read_all(folder.path()).usable, 24);
  write_file(shard, read_file(shard) + read_file(shard));
  EXPECT_EQ(read_all(folder.path()).usable, 30);
}

TEST_F(CopiedRecords, AreIndexedAgainWhenAShardChangesButKeepsItsSizeAndTime) {
  EXPECT_EQ(read_all(folder.path()).label_sum, 9396);
  const fs::file_time_type time = fs::last_write_time(shard);
  std::string reversed;
  for (const std::string& payload : read_records(shard)) reversed.insert(0, frame_record(payload));
  std::this_thread::sleep_for(std::chrono::milliseconds(20));  // The file system's clock is coarse.
  std::ofstream(shard) << reversed;
  fs::last_write_time(shard, time);
  EXPECT_EQ(read_all(folder.path()).label_sum, 9396);
}

TEST_F(CopiedRecords, SayThatAShardChangedDuringTheRun) {
  const auto source = open_folder(folder.path());
  fs::resize_file(shard, 100);
  Example example;
  EXPECT_THAT(refusal_of([&] { source->read(8, example); }), HasSubstr("train-00001-of-00004 has changed since"));
}

TEST_F(CopiedRecords, LeaveTheirFolderAsItIs) {
  const fs::file_time_type time = fs::last_write_time(folder.path());
  write_file(shard, read_file(fixture("tfrecords/gzip/train-00001-of-00004")));
  fs::last_write_time(folder.path(), time);
  EXPECT_EQ(read_all(folder.path()).usable, 24);
  EXPECT_EQ(fs::last_write_time(folder.path()), time);
}

TEST_F(CopiedRecords, NeedNoCacheEvenIfCompressed) {
  write_file(shard, read_file(fixture("tfrecords/gzip/train-00001-of-00004")));
  const std::string cache = cache_path("index", "").parent_path().parent_path();
  setenv("CNNBENCH_CACHE_DIR", "/proc/version/cache", 1);
  EXPECT_EQ(read_all(folder.path()).label_sum, 9396);
  setenv("CNNBENCH_CACHE_DIR", cache.c_str(), 1);
}

TEST_F(CopiedRecords, AreFoundUnderPlainNames) {
  std::string joined;
  for (int i = 0; i < 4; ++i) {
    const fs::path file = folder / fmt::format("train-0000{}-of-00004", i);
    joined += read_file(file);
    fs::remove(file);
  }
  for (const std::string name : {"train.tfrecords", "pets_train_01.record", "train/part-r-00000"}) {
    write_file(folder / name, joined);
    EXPECT_EQ(read_all(folder.path()).label_sum, 9396) << name;
    fs::remove(folder / name);
  }
}

TEST_F(CopiedRecords, NameACompressionThatTensorFlowLacks) {
  write_file(shard, "\x28\xB5\x2F\xFD and more");
  EXPECT_THAT(refusal_of([&] { read_all(folder.path()); }), HasSubstr("train-00001-of-00004 is compressed with zstd"));
}

TEST_F(CopiedRecords, OutlastTheirFilesWhenCached) {
  const auto cached = with_cache(open_folder(folder.path()));
  const auto repeated = first_example_repeated(open_folder(folder.path()));
  const auto label_sum = [](const Source& source) {
    int sum = 0;
    Example example;
    for (int64_t index = 0; index < source.size(); ++index) {
      source.read(index, example);
      sum += example.label;
    }
    return sum;
  };
  Example first;
  cached->read(0, first);
  EXPECT_EQ(cached->resident_bytes(), 77983);
  for (int pass = 0; pass < 2; ++pass) {
    EXPECT_EQ(label_sum(*cached), 9396);
    EXPECT_EQ(label_sum(*repeated), 24 * first.label);
    fs::remove_all(folder.path());
  }
}

TEST_F(CopiedRecords, SurviveADamagedIndex) {
  read_all(folder.path());
  for (const auto& index : fs::directory_iterator(cache_path("index", "").parent_path())) {
    std::fstream(index.path()).seekp(60).put('x');
  }
  EXPECT_EQ(read_all(folder.path()).label_sum, 9396);
}

TEST_F(CopiedRecords, RefuseAShardThatIsSomethingElse) {
  write_file(shard, "<html>403 Forbidden</html>");
  EXPECT_THAT(refusal_of([&] { read_all(folder.path()); }), HasSubstr("train-00001-of-00004 is damaged"));
}

TEST_F(CopiedRecords, RefuseACutOffGzipShardAndASecondCopy) {
  const std::string gzip = read_file(fixture("tfrecords/gzip/train-00001-of-00004"));
  write_file(shard, gzip.substr(0, gzip.size() - 4));
  EXPECT_THAT(refusal_of([&] { read_all(folder.path()); }), HasSubstr("cut off"));
  write_file(shard, gzip + gzip);
  EXPECT_EQ(read_all(folder.path()).usable, 30);
  write_file(shard.string() + ".gz", gzip);
  EXPECT_THAT(refusal_of([&] { read_all(folder.path()); }), HasSubstr("two copies of one shard"));
}

TEST(TfExample, ReadsPackedAndUnpackedNumbers) {
  const std::string picture = "\x0a\x18\x0a\x16\x0a\x0dimage/encoded\x12\x05\x0a\x03\x0a\x01x"s;
  for (const std::string& label : {"\x0a\x1d\x0a\x1b\x0a\x11image/class/label\x12\x06\x1a\x04\x0a\x02\xe7\x04"s,
                                   "\x0a\x1c\x0a\x1a\x0a\x11image/class/label\x12\x05\x1a\x03\x08\xe7\x04"s}) {
    Example example;
    parse_tf_example(picture + label, {1001}, example);
    EXPECT_EQ(example.label, 615);
    EXPECT_EQ(example.picture, "x");
  }
}

TEST(TfExample, KeepsBoxesAndRefusesOnesInPixels) {
  Example example;
  parse_tf_example(serialize_tf_example({"x", 1, {{0.1F, 0.2F, 0.3F, 0.4F}}}), {2}, example);
  EXPECT_THAT(example.boxes, testing::ElementsAre(testing::FieldsAre(0.1F, 0.2F, 0.3F, 0.4F)));
  EXPECT_THAT(refusal_of([&] { parse_tf_example(serialize_tf_example({"x", 1, {{0, 0, 375, 1}}}), {2}, example); }),
              HasSubstr("375 in image/object/bbox/ymax"));
  EXPECT_THAT(refusal_of([&] { parse_tf_example("\xff\xff", {2}, example); }), HasSubstr("not a tf.Example"));
}

}  // namespace
}  // namespace cnnbench
