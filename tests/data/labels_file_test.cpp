#include "data/labels_file.h"

#include <rapidcheck.h>

#include "base/file.h"
#include "base/random.h"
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
       }) {
    EXPECT_THAT(classes_by(text), testing::ElementsAre("n02", "n01", "n02")) << text;
  }
  EXPECT_EQ(classes_by("b_1,\"sea, lion\"\nb_2,n01\nb_3,n01")[0], "sea, lion");
  EXPECT_EQ(classes_by("sea, lion\nn01\nn01")[0], "sea, lion");
}

TEST(LabelsFile, WhatIsAmbiguousIsRefusedWithItsCause) {
  const std::pair<std::string, std::string> kFaults[] = {
      {"n01\nn02\n", "it has 2 lines"},
      {"n01\nn02\nn01\nn01\n", "it has 4 lines"},
      {"490\n361\n171\n", "numbered in several ways"},
      {"b_1,n01\nb_2,n01\n", "no line for 1 of the pictures, such as b_3.JPEG"},
      {"b_1,n01\nb_2,n01\nb_3,n01\nb_1,n02\n", "lines 1 and 4 give b_1.JPEG two classes"},
      {"b_1,n01\nb_2,\nb_3,n01\n", "line 2 has no class"},
  };
  for (const auto& [text, cause] : kFaults) EXPECT_THAT(refusal_of([&] { classes_by(text); }), HasSubstr(cause));
  EXPECT_THAT(refusal_of([&] { classes_by("n01\nn02", {"9.jpg", "10.jpg"}); }),
              HasSubstr("whether 10.jpg comes before 9.jpg"));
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
    return read_all(fixture("folders/flat_val"), Split::kValidation, folder / "labels.txt").label_sum;
  };
  for (const std::string& bytes : {text, "\xEF\xBB\xBF" + text, wide}) EXPECT_EQ(read(bytes), 15);
  EXPECT_THAT(refusal_of([&] { read("caf\xE9\n" + text); }), HasSubstr("labels.txt is not UTF-8"));
  EXPECT_THAT(refusal_of([&] { read(text.substr(0, 110) + "n5"); }),
              HasSubstr("line 11: \"n5\" is not one of the classes"));
}

}  // namespace
}  // namespace cnnbench
