#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/ranges.h>

#include "base/file.h"
#include "support/data.h"
#include "support/files.h"

namespace cnnbench {
namespace {

struct LayoutCase {
  std::string why;
  std::string files;    // Parted by spaces. NAME=TEXT gives a file's text, with | for a line end.
  std::string reading;  // The classes of the training and the validation pictures. Empty if the layout is refused.
  std::string message;
  std::string train_labels;
  std::string validation_labels;
};

const LayoutCase kLayoutCases[] = {
    {"wrappers", "archive/Pets/a/1.jpg archive/Pets/b/1.jpg", "a b", "the data is in ./archive/Pets"},
    {"one nested class", "a/images/1.jpg", "a", ""},
    {"splits with a prefix",
     "seg_train/seg_train/a/1.jpg seg_train/seg_train/b/1.jpg seg_test/seg_test/b/2.jpg seg_pred/3.jpg", "a b | b",
     "not used: 1 picture in other folders, such as ./seg_pred/3.jpg"},
    {"camel case", "TrainData/a/1.jpg TrainData/b/1.jpg ValidData/a/1.jpg TestData/b/1.jpg", "a b | a",
     "./TestData/b/1.jpg"},
    {"classes with a split's word", "bullet_train/1.jpg bus/1.jpg test_tube/1.jpg train/1.jpg",
     "bullet_train bus test_tube train", ""},
    {"splits in each class", "a/train/1.jpg a/test/2.jpg b/train/1.jpg b/train/2.jpg b/test/3.jpg", "a b b | a b",
     "CLASS/test"},
    {"a test split with no classes", "train/a/1.jpg train/b/1.jpg test/test/1.jpg", "a b", "not used: 1 picture"},
    {"two for training", "train_1/a/1.jpg train_2/a/1.jpg", "", "choose one:\n  --data_dir=./train_1"},
    {"folds", "fold1/a/1.jpg fold1/b/1.jpg fold2/a/1.jpg fold2/b/1.jpg", "", "--data_dir=./fold1"},
    {"a download's parts", "images/a/1.jpg images/b/1.jpg meta/x.txt", "", "Run:\n  --data_dir=./images"},
    {"detection", "train/images/1.jpg train/labels/1.txt valid/images/1.jpg", "", "are not classes"},
    {"segmentation", "images/1.jpg masks/1.jpg", "", "are not classes"},
    {"masks as a class", "mask/1.jpg no_mask/1.jpg", "mask no_mask", ""},
    {"masks by name", "a/1.jpg a/1_mask.jpg b/1.jpg", "a a b", "1 of the pictures look like masks"},
    {"domains", "art/a/1.jpg art/b/1.jpg real/a/1.jpg real/b/1.jpg", "art art real real",
     "If it should be \"a\", use just one of the outer folders:\n  --data_dir=./art"},
    {"numbered species", "birds/1/1.jpg birds/2/1.jpg plants/3/1.jpg plants/4/1.jpg", "birds birds plants plants",
     "If it should be \"1\", move"},
    {"a second copy", "a/1.jpg b/1.jpg set/a/1.jpg set/b/1.jpg", "", "use only that folder:\n  --data_dir=./set"},
    {"a split among the classes", "a/1.jpg b/1.jpg c/1.jpg test/a/2.jpg test/b/2.jpg", "", "a new folder named train"},
    {"a flat split among the classes", "a/1.jpg b/1.jpg test/2.jpg", "a b test", "\"test\" counts as a class"},
    {"an unnamed split", "data/a/1.jpg data/b/2.jpg data/b/3.jpg val/4.jpg t.txt=a/1.jpg,0|b/2.jpg,1|b/3.jpg,1", "",
     "run:\n  --train_labels=./t.txt"},
    {"lists of pictures", "a/1.jpg a/2.jpg b/3.jpg b/4.jpg t.txt=a/1|b/3|b/4 v.txt=a/2", "a b b | a",
     "the folders of the pictures", "t.txt", "v.txt"},
    {"an unknown split", "1.jpg 2.jpg 3.jpg t.csv=id,label,split|1,a,train|2,b,train|3,c,holdout", "a b", "1 do not",
     "t.csv"},
    {"a split as yes or no", "1.jpg 2.jpg 3.jpg t.csv=id,label,is_valid|1,a,False|2,b,False|3,a,True", "a b | a", "",
     "t.csv"},
    {"a comma in a class", "1.jpg 2.jpg t.csv=id,label|1,cat|2,fox,red", "", "line 3 has more cells", "t.csv"},
    {"a note with no title", "1.jpg 2.jpg t.csv=id,label,|1,cat,|2,fox,blurred", "cat fox", "", "t.csv"},
    {"a missing label", "1.jpg 2.jpg t.csv=id,label|1,a|2,#N/A", "a #N/A", "\"#N/A\" counts as a class", "t.csv"},
    {"captions", "1.jpg 2.jpg t.csv=file_name,text|1.jpg,a|2.jpg,b", "", "looks like a class", "t.csv"},
    {"JSON", "1.jpg t.jsonl={\"file\":\"1.jpg\"}", "", "is JSON", "t.jsonl"},
    {"unknown files", "a/1.jpg a/2.dcm=x b/1.jpg b/2.npy=x", "a b", "2 of the files"},
    {"loose pictures", "a/1.jpg b/1.jpg 3.jpg 4.jpg", "a b", "2 pictures outside the class folders"},
    {"a broken archive", "a/1.jpg b/1.jpg c.zip=x", "", "c.zip is not unpacked"},
    {"an unpacked archive", "a/1.jpg b/1.jpg b.tar=x", "a b", ""},
    {"letter case", "Cat/1.jpg cat/1.jpg", "Cat cat", "count as two classes"},
    {"parts with a table", "part_1/1.jpg part_1/2.jpg part_2/3.jpg meta.csv=id,dx|1,a|2,b|3,a", "",
     "column \"dx\" of ./meta.csv"},
    {"a sample submission", "1.jpg 2.jpg 3.jpg sample_submission.csv=id,label|1,a|2,b|3,a", "", "--train_labels=FILE"},
    {"a table beside flat validation pictures",
     "train/a/1.jpg train/b/1.jpg val/images/1.jpg val/notes.txt=1.jpg,b val/order.txt=1.jpg,1", "",
     "run:\n  --validation_labels=./val/notes.txt"},
    {"two tables for one folder", "all/1.jpg all/2.jpg all/3.jpg t.csv=1,a|2,b v.csv=3,a|2,b", "a b | b a",
     "1 of the pictures for evaluation", "t.csv", "v.csv"},
    {"a column for the split", "1.jpg 2.jpg 3.jpg 4.jpg t.csv=id,set,kind|1,train,a|2,train,b|3,test,a|4,val,b",
     "a b | b", "1 rows", "t.csv"},
    {"numbers in order", "1.jpg 2.jpg 3.jpg t.csv=1.jpg,10|2.jpg,9", "10 9", "no line for 1 of the pictures", "t.csv"},
    {"a table and class folders", "train/1.jpg train/2.jpg val/b/1.jpg t.csv=1,a|2,b", "a b | b", "column 2", "t.csv"},
    {"a gap in the validation table", "train/a/1.jpg val/1.jpg val/2.jpg v.csv=1,a", "",
     "no line for 1 of the pictures", "", "v.csv"},
    {"numbers with zeros", "train/00/1.jpg train/07/1.jpg val/x.jpg v.csv=x,7", "00 07 | 07", "", "", "v.csv"},
    {"a workbook", "1.jpg t.xlsx=PK\x03\x04", "", "'CSV UTF-8'", "t.xlsx"},
};

TEST(FolderLayouts, AreReadInTheirOneClearWayOrRefused) {
  for (const LayoutCase& layout : kLayoutCases) {
    SCOPED_TRACE(layout.why);
    const TemporaryFolder temporary;
    const std::filesystem::path folder = temporary / "set";
    for (const std::string_view file : absl::StrSplit(layout.files, ' ')) {
      const std::pair<std::string, std::string> name_and_text = absl::StrSplit(file, '=');
      write_file(folder / name_and_text.first, absl::StrReplaceAll(name_and_text.second, {{"|", "\n"}}));
    }
    const auto table = [&](const std::string& name) { return name.empty() ? "" : folder / name; };

    std::string reading, messages;
    testing::internal::CaptureStderr();
    const std::string refusal = refusal_of([&] {
      const DataSet data = data_in(
          folder, {.train_labels = table(layout.train_labels), .validation_labels = table(layout.validation_labels)});
      std::string classes = fmt::to_string(fmt::join(classes_in(data), " "));
      if (has_split(data, Split::kValidation))
        classes += fmt::format(" | {}", fmt::join(classes_in(data, Split::kValidation), " "));
      reading = classes;
      messages = fmt::to_string(fmt::join(*data.remarks, "\n"));
    });
    const std::string notices = testing::internal::GetCapturedStderr();
    EXPECT_EQ(reading, layout.reading) << refusal;
    EXPECT_THAT(absl::StrReplaceAll(absl::StrCat(messages, notices, refusal), {{folder.native(), "."}}),
                HasSubstr(layout.message));
    EXPECT_TRUE(!layout.message.empty() || notices.empty()) << notices;
  }
}

TEST(FolderLayouts, NumbersOfRowsAreNoClasses) {
  const TemporaryFolder folder;
  std::string table;
  for (int row = 0; row < 30; ++row) {
    write_file(folder / fmt::format("set/p{}.jpg", row), "");
    table += fmt::format("{} p{}.jpg\n", row + 1, row);
  }
  write_file(folder / "images.txt", table);
  EXPECT_THAT(refusal_of([&] { data_in(folder / "set", {.train_labels = folder / "images.txt"}); }),
              HasSubstr("column 1 differs for nearly every picture"));
}

TEST(FolderLayouts, AnArchiveThatWasUnpackedInPlaceIsNoMissingClass) {
  const TemporaryFolder temporary;
  const std::filesystem::path folder = class_folders("clean", temporary) / "train";
  run_in(folder, "cmake -E tar cf download.zip --format=zip n9*");
  EXPECT_EQ(read_all(folder).usable, 24);
}

}  // namespace
}  // namespace cnnbench
