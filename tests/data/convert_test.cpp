#include "data/convert.h"

#include "base/file.h"
#include "data/unfinished_set.h"
#include "data/verify.h"
#include "support/data.h"
#include "support/files.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

double mean_red(const Pixels& pixels) {
  double sum = 0;
  for (int64_t y = 0; y < pixels.size.height; ++y) {
    for (int64_t x = 0; x < pixels.size.width; ++x) sum += pixels.row(y)[3 * x];
  }
  return sum / pixels.size.height / pixels.size.width;
}

TEST(Verify, ListsEveryProblemAndCountsTheRest) {
  const TemporaryFolder folder;
  fs::copy(fixture("tfrecords/bad_images"), folder.path());
  for (const std::string damaged : {"flipped_byte/train-00001-of-00004", "truncated_record/train-00003-of-00004"})
    write_file(folder / fs::path(damaged).filename(), read_file(fixture("tfrecords/" + damaged)));
  const auto [splits, problems] = verify(data_in(folder.path()));
  EXPECT_EQ(std::ranges::count(problems, true, &Problem::stops_a_run), 2);
  EXPECT_EQ(std::ranges::count(problems, false, &Problem::stops_a_run), 8);
  EXPECT_EQ(splits.at(0).usable, (7 - 4) + (6 - 1) + 7 + 5);  // By shard.
  EXPECT_THAT(splits.at(1).by_label,
              testing::ElementsAre(std::pair(1, 3), std::pair(128, 3), std::pair(437, 3), std::pair(1000, 2)));
}

TEST(Convert, KeepsEveryUsablePictureWithItsClass) {
  for (const std::string name : {"spaces_unicode", "odd_images", "bad_images", "val_lacks_class", "empty_class"}) {
    SCOPED_TRACE(name);
    const TemporaryFolder temporary;
    const fs::path from = class_folders(name, temporary), to = temporary / "records";
    convert(data_in(from), to, 100);
    EXPECT_EQ(data_in(to).class_names, data_in(from).class_names);
    for (const Split split : {Split::kTraining, Split::kValidation}) {
      const Totals before = read_all(from, split);
      EXPECT_THAT(read_all(to, split), testing::FieldsAre(before.usable, before.label_sum, ""));
    }
  }
}

TEST(Convert, ShufflesKeepsPlainJpegsAndShrinksOrEncodesTheRest) {
  const TemporaryFolder temporary;
  const fs::path from = class_folders("clean", temporary) / "train";
  for (const std::string name : {"cmyk_adobe.JPEG", "png_alpha.png"})
    fs::copy(fixture("images/" + name), from / "n90000001");
  EXPECT_EQ(convert(data_in(from), temporary / "whole", std::nullopt).at(0).reencoded, 2);
  convert(data_in(from), temporary / "small", 50);

  const auto whole = open_folder(temporary / "whole"), small = open_folder(temporary / "small");
  std::vector<int> labels;
  Example example;
  std::vector<uint8_t> buffer;
  for (int64_t index = 0; index < whole->size(); ++index) {
    whole->read(index, example);
    EXPECT_TRUE(is_plain_jpeg(example.picture));
    labels.push_back(example.label);
    const Pixels before = decode_picture(example.picture, whole_picture, buffer);
    const double shape = 1.0 * before.size.width / before.size.height, red = mean_red(before);
    small->read(index, example);
    const Pixels after = decode_picture(example.picture, whole_picture, buffer);
    EXPECT_EQ(std::max(after.size.height, after.size.width), 50);
    EXPECT_NEAR(after.size.width, shape * after.size.height, 1);
    EXPECT_NEAR(mean_red(after), red, 1.5);
  }
  EXPECT_FALSE(std::ranges::is_sorted(labels));
  EXPECT_EQ(std::ranges::min(labels), 1) << "as in ImageNet's records";
}

TEST(Convert, LosesNothingThatIsThere) {
  const TemporaryFolder temporary;
  const fs::path from = class_folders("clean", temporary);
  const auto refusal = [](const fs::path& source, const fs::path& to) {
    return refusal_of([&] { convert(data_in(source), to, {}); });
  };
  convert(data_in(from), from / "records/", {});
  EXPECT_THAT(refusal(from, from / "records"), HasSubstr("is not empty"));
  EXPECT_THAT(refusal(from, from), HasSubstr("is not empty"));
  EXPECT_THAT(refusal(from, from / "train/records"), HasSubstr("lies among the pictures"));
  EXPECT_THAT(refusal(from / "train", from / "train/records"), HasSubstr("lies among the pictures"));
  EXPECT_THAT(refusal(from / "records", temporary / "again"), HasSubstr("need no conversion"));
  EXPECT_THAT(refusal(fixture("folders/flat_val"), temporary / "again"), HasSubstr("--validation_labels"));
  EXPECT_FALSE(fs::exists(temporary / "again"));
  EXPECT_EQ(read_all(from / "records").usable, 24);
}

TEST(Convert, AnUnfinishedSetOpensForNobodyAndIsStartedAgain) {
  const TemporaryFolder temporary;
  const DataSet data = data_in(fixture("folders/clean"));
  {
    const UnfinishedSet set(temporary / "first");
    write_file(set.path() / "train-00000-of-00002", "");
    fs::copy(fixture("tfrecords/clean/validation-00000-of-00002"), temporary / "first");
    EXPECT_THAT(refusal_of([&] { convert(data, temporary / "first", {}); }), HasSubstr("another conversion"));
    fs::copy(temporary / "first", temporary / "killed", fs::copy_options::recursive);
  }
  EXPECT_THAT(refusal_of([&] { data_in(temporary / "killed"); }), HasSubstr("has not finished"));
  convert(data, temporary / "killed", {});
  EXPECT_EQ(read_all(temporary / "killed").usable, 24);
  EXPECT_EQ(read_all(temporary / "killed", Split::kValidation).usable, 11);
}

}  // namespace
}  // namespace cnnbench
