#include "data/convert.h"

#include "base/file.h"
#include "data/unfinished_set.h"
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

TEST(Convert, KeepsEveryUsablePictureWithItsClass) {
  for (const std::string name : {"spaces_unicode", "odd_images", "bad_images", "val_lacks_class", "empty_class"}) {
    SCOPED_TRACE(name);
    const TemporaryFolder temporary;
    const fs::path from = class_folders(name, temporary), to = temporary / "records";
    convert(data_in(from), to, {100});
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
  EXPECT_EQ(convert(data_in(from), temporary / "whole", {}).at(0).reencoded, 2);
  convert(data_in(from), temporary / "small", {50});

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

TEST(Convert, TakesEveryContainer) {
  const TemporaryFolder folder;
  unpack_downloads(folder);
  const DataSet sets[] = {data_in(folder / "webdataset"), data_in(fixture("parquet/snappy")),
                          data_in(folder / "cifar100"), data_in(folder / "kaggle_tfrec", {.label_feature = "class"}),
                          data_in(folder / "csv_labels", {.train_labels = folder / "csv_labels/train.csv"})};
  for (const DataSet& data : sets) {
    const fs::path records = folder / (data.folder.filename().string() + " as records");
    convert(data, records, {});
    EXPECT_EQ(data_in(records).class_names, data.class_names);
    EXPECT_THAT(classes_in(data_in(records)), testing::UnorderedElementsAreArray(classes_in(data))) << data.folder;
  }
}

TEST(Convert, TurnsPicturesUprightIfAsked) {
  const TemporaryFolder folder;
  for (const std::string name : {"a", "b"})
    write_file(folder / ("from/" + name + "/1.jpg"), read_file(fixture("orientations/6.jpg")));
  convert(data_in(folder / "from"), folder / "to", {.appearance = {.turns_upright = true}});
  Example example;
  std::vector<uint8_t> buffer;
  open_folder(folder / "to")->read(0, example);
  EXPECT_EQ(decode_picture(example.picture, whole_picture, buffer).size.width, 11);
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
  EXPECT_THAT(refusal(from, from / "train/records"), HasSubstr("is inside the picture folders"));
  EXPECT_THAT(refusal(from / "train", from / "train/records"), HasSubstr("is inside the picture folders"));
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
