#include "hub/timm_config.h"

#include "base/file.h"
#include "support/files.h"

namespace cnnbench {
namespace {

TimmConfig timm_config_of(const std::string& text) {
  const TemporaryFolder folder;
  write_file(folder / "config.json", text);
  return read_timm_config(folder / "config.json");
}

TEST(TimmConfigFile, ReadsTheSameHoweverItWasSaved) {
  const std::string keys = R"("input_size": [3, 160, 160], "crop_pct": 1, "mean": [0.5, 0.25, 0], "crop_mode": null)";
  const std::string text = R"({"architecture": "vit", "num_classes": 2, "label_names": ["b", "a"],)"
                           "\r\n\"pretrained_cfg\": {\"num_classes\": 1000, " +
                           keys + "}}\r\n";
  std::string wide = "\xFF\xFE";
  for (const char letter : text) wide += {letter, '\0'};
  const std::string older =
      R"({"architecture": "vit.tag", "num_classes": 2, "labels": {"1": "a", "0": "b"}, )" + keys + "}";
  for (const std::string& saved : {text, "\xEF\xBB\xBF" + text, wide, older}) {
    const TimmConfig config = timm_config_of(saved);
    EXPECT_EQ(config.architecture, "vit");
    EXPECT_EQ(config.classes, 2);
    EXPECT_THAT(config.label_names, testing::ElementsAre("b", "a"));
    EXPECT_EQ(config.image_size, 160);
    EXPECT_EQ(config.crop_fraction, 1);
    EXPECT_EQ(config.crop_mode, "center");
    EXPECT_THAT(config.mean, testing::ElementsAre(0.5, 0.25, 0));
  }
}

TEST(TimmConfigFile, ListsTheArgumentsThatChangeTheModel) {
  EXPECT_THAT(
      timm_config_of(R"({"architecture": "a", "global_pool": "max", "model_args": {"drop_rate": 0.1}})").changes,
      testing::ElementsAre("global_pool=\"max\""));
}

TEST(TimmConfigFile, AnotherFileIsRefusedWithItsCause) {
  const std::pair<const char*, const char*> files[] = {
      {R"({"architecture": "resn)", "cut off"},
      {"<!DOCTYPE html>", "JSON is damaged"},
      {"[]", "names no 'architecture'"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
      {R"({"architectures": ["ResNetForImageClassification"]})", "transformers library"},
      {R"({"architecture": "a", "pretrained_cfg": {"mean": "0.5"}})", "'mean' has the wrong type"},
      {R"({"architecture": "a", "num_classes": -1})", "'num_classes' is out of range"},
      {R"({"architecture": "a", "input_size": [1, 28, 28]})", "only square RGB"},
  };
  for (const auto& [text, cause] : files) EXPECT_THAT(refusal_of([&] { timm_config_of(text); }), HasSubstr(cause));
}

}  // namespace
}  // namespace cnnbench
