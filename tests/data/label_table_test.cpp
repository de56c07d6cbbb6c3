#include "data/folders/label_table.h"

#include <absl/strings/str_replace.h>
#include <rapidcheck.h>

#include "base/file.h"
#include "base/random.h"
#include "data/folders/csv.h"
#include "support/data.h"
#include "support/files.h"

namespace cnnbench {
namespace {

const std::vector<std::string> kValPictures{"val/b_2.JPEG", "val/b_1.JPEG", "val/b_3.JPEG"};
const std::vector<std::string> kKnownClasses{"n01", "n02", "sea, lion"};

std::vector<std::string> classes_by(const std::string& text, const std::vector<std::string>& pictures = kValPictures) {
  std::vector<std::string> names;
  for (const LabelledPicture& picture : match_labels(text, pictures, kKnownClasses).pictures)
    names.push_back(picture.class_name);
  return names;
}

TEST(LabelsFile, EveryUsualFormGivesTheSameClasses) {
  for (const char* text : {
           "n02\nn01\nn02\n",
           "synset\r\n n02 \r\n\"n01\"\r\n\r\nn02,,\r\n,,\r\n",
           "n02\rn01\rn02",
           "ImageId,PredictionString\nb_3,n02 1 2 30 40 n02 5 6 70 80 \nb_1,n02 0 0 9 9\nb_2,n01 0 0 9 9\n",
           "sep=;\r\nMy labels;\r\n\"Id\";\"Boxes\"\r\n\"b_1\";\"n02 0 0 9 9\"\r\nb_2;n01\r\nb_3;n02\r\n",
           "label\tfile\nn02\tC:\\val\\b_1.JPEG\nn01\tval/b_2.jpg\nn02\tb_3.JPEG\n",
           "b_1.JPEG  n02\nb_2.JPEG  n01\nb_3.JPEG  n02\nb_3.JPEG  n02\n",
           ",id,class\n0,b_1,n02\n1,b_2,n01\n2,b_3,n02\n",
           "id,fold,note,Label\nb_1,0,\"two\nlines, \"\"quoted\"\"\",n02\nb_2,1,,n01\nb_3,0,x,n02\n",
           "file,label,folder\nb_1,7,n02\nb_2,3,n01\nb_3,7,n02\n",
           "b_1.JPEG\tn02\t0\t32\t44\t62\nb_2.JPEG\tn01\t5\t6\t7\t8\nb_3.JPEG\tn02\t1\t2\t3\t4\n",
           "image,n01,n02\nb_1,0.0,1.0\nb_2,1.0,0.0\nb_3,0.0,1.0\n",
       }) {
    EXPECT_THAT(classes_by(text), testing::ElementsAre("n02", "n01", "n02")) << text;
  }
  EXPECT_EQ(classes_by("b_1,\"sea, lion\"\nb_2,n01\nb_3,n01")[0], "sea, lion");
  EXPECT_EQ(classes_by("sea, lion\nn01\nn01")[0], "sea, lion");
}

TEST(LabelsFile, WhatIsAmbiguousIsRefusedWithItsCause) {
  const std::pair<std::string, std::string> kFaults[] = {
      {"n01\nn02\n", "its 2 lines do not match"},
      {"n01\nn02\nn01\nn01\n", "its 4 lines do not match"},
      {"490\n361\n171\n", "numbered in several ways"},
      {"b_1,n01\nb_2,\"n01\nb_3,n01\n", "the quote that opens on line 2 is never closed"},
      {"id,label,class\nb_1,n01,n02\nb_2,n01,n01\nb_3,n02,n01\n", R"("label", "class" could each be the class)"},
      {"id,fold\nb_1,0\nb_2,1\nb_3,0\n", R"(none of its columns, "fold", looks like a class)"},
      {"id,n01,n02\nb_1,0,1\nb_2,1,1\nb_3,0,1\n", "line 3 has a 1 in 2 class columns"},
      {"b_1" + std::string(kMaxColumns, ',') + "n01", "more than 4096 columns"},
      {"b_1,n01\nb_2,n01\nb_3,n01\nb_1,n02\n", "lines 1 and 4 give b_1.JPEG two classes"},
      {"b_1,n01\nb_2,\nb_3,n01\n", "line 2 has no class"},
  };
  for (const auto& [text, cause] : kFaults) EXPECT_THAT(refusal_of([&] { classes_by(text); }), HasSubstr(cause));
  EXPECT_THAT(refusal_of([&] { classes_by("n01\nn02", {"9.jpg", "10.jpg"}); }),
              HasSubstr("whether 10.jpg comes before 9.jpg"));
}

std::string labelled(const std::string& text, const std::vector<std::string>& pictures, std::string_view column = "") {
  std::string pairs;
  for (const LabelledPicture& picture : match_labels(text, pictures, {}, column).pictures)
    pairs += fmt::format("{}={} ", picture.path, picture.class_name);
  return pairs;
}

TEST(LabelsFile, NumbersThatNamePicturesAreNotTakenForRowsOrClasses) {
  const std::vector<std::string> pictures{"00.jpg", "01.jpg", "02.jpg"};
  for (const char* text : {",id,fold,label\n0,2,0,1\n1,0,1,2\n2,1,0,0\n", "label,id\n1.0,2\n2.0,0\n0.0,1\n",
                           "Unnamed: 0;breed;photo\n0;1;02\n1;2;00\n2;0;01\n", "1,02.jpg\n2,00.jpg\n0,01.jpg\n"}) {
    EXPECT_EQ(labelled(text, pictures), "00.jpg=2 01.jpg=0 02.jpg=1 ") << text;
  }
}

TEST(LabelsFile, PicturesOfOneNameAreToldApartByTheirPaths) {
  const std::vector<std::string> pictures{"train/a/1.jpg", "train/b/1.jpg"};
  EXPECT_EQ(labelled("test/a/1.jpg,z\nD:\\train\\b\\1.jpg,y\ntrain/a/1.jpg,x\n", pictures),
            "train/a/1.jpg=x train/b/1.jpg=y ");
  EXPECT_THAT(refusal_of([&] { labelled("1.jpg,x\n", pictures); }),
              HasSubstr("can mean train/a/1.jpg or train/b/1.jpg"));
}

TEST(LabelsFile, AColumnIsChosenOnlyIfNoOtherCouldBeTheClass) {
  const std::vector<std::string> pictures{"a.jpg", "b.jpg"};
  const std::string table = "image,species,owner,score\na,cat,p,0.5\nb,dog,q,0.25\n";
  EXPECT_THAT(refusal_of([&] { labelled(table, pictures); }), HasSubstr(R"(columns "species", "owner" could each)"));
  for (const char* column : {"SPECIES", "2"}) EXPECT_EQ(labelled(table, pictures, column), "a.jpg=cat b.jpg=dog ");
  EXPECT_THAT(refusal_of([&] { labelled(table, pictures, "kind"); }), HasSubstr("kind is not one of its columns"));
  EXPECT_EQ(labelled("a.jpg sea lion\nb.jpg cat\n", pictures), "a.jpg=sea lion b.jpg=cat ");
  EXPECT_THAT(refusal_of([&] { labelled("x.jpg,1\ny.jpg,2\n", pictures); }), HasSubstr("do not match the 2 pictures"));
}

TEST(Csv, AnyCellsComeBackAsTheyWereWritten) {
  EXPECT_TRUE(rc::check([] {
    const auto letters = rc::gen::container<std::string>(rc::gen::elementOf(std::string("a,;\"\r\n ")));
    const auto cell = rc::gen::map(letters, [](const std::string& text) { return "<" + text + ">"; });
    const auto cells = rc::gen::nonEmpty(rc::gen::container<std::vector<std::string>>(cell));
    const auto rows = *rc::gen::resize(6, rc::gen::container<std::vector<std::vector<std::string>>>(cells));
    std::string text;
    for (const auto& row : rows) {
      for (const std::string& one : row) text += '"' + absl::StrReplaceAll(one, {{"\"", "\"\""}}) + "\",";
      text += *rc::gen::element("\n", "\r\n", "\r");
    }
    std::vector<std::vector<std::string>> read;
    for_each_row(text, ',', [&](const CsvRow& row) { read.push_back(row.cells); });
    RC_ASSERT(read == rows);
  }));
}

TEST(LabelsFile, ATableInAnyOrderAndDialectGivesItsClasses) {
  EXPECT_TRUE(rc::check([](uint64_t seed, bool has_title, bool quotes) {
    const std::string separator = *rc::gen::element(",", ";", "\t"), end = *rc::gen::element("\n", "\r\n", "\r\n\r\n");
    const auto expected = *rc::gen::container<std::vector<std::string>>(3, rc::gen::elementOf(kKnownClasses));
    const auto cell = [&](const std::string& text) {
      return quotes || text.find(',') != std::string::npos ? '"' + text + '"' : text;
    };
    std::array lines{0, 1, 2};
    Random(seed).shuffle<int>(lines);
    std::string text = has_title ? fmt::format("picture{}class{}", separator, end) : "";
    for (const int i : lines)
      text += fmt::format("{}{}{}{}", cell(fmt::format("b_{}", i + 1)), separator, cell(expected[i]), end);
    RC_ASSERT(classes_by(text) == expected);
  }));
}

TEST(LabelsFile, GivesAFlatFolderItsClassesInAnyEncodingOfWindows) {
  const TemporaryFolder folder;
  std::string text;
  for (int i = 0; i < 11; ++i) text += fmt::format("n9000000{}\r\n", i % 4 + 1);
  std::string wide = "\xFF\xFE";
  for (const char letter : text) wide.append({letter, '\0'});
  const auto read = [&](const std::string& bytes) {
    write_file(folder / "labels.txt", bytes);
    return read_all(fixture("folders/flat_val"), Split::kValidation, {.validation_labels = folder / "labels.txt"})
        .label_sum;
  };
  for (const std::string& bytes : {text, "\xEF\xBB\xBF" + text, wide}) EXPECT_EQ(read(bytes), 15);
  EXPECT_THAT(refusal_of([&] { read("caf\xE9\n" + text); }), HasSubstr("labels.txt is not UTF-8"));
  EXPECT_THAT(refusal_of([&] { read(text.substr(0, 110) + "n5"); }),
              HasSubstr("line 11: \"n5\" is not one of the classes"));
}

}  // namespace
}  // namespace cnnbench
