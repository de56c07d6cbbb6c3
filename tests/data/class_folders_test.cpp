#include <set>

#include <absl/strings/str_split.h>

#include "base/file.h"
#include "support/data.h"
#include "support/files.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

TEST(ClassFolders, EveryFolderHasItsExpectedOutcome) {
  for (const Row& row : read_table("folders/expected.tsv")) {
    SCOPED_TRACE(row.at("case"));
    const TemporaryFolder temporary;
    const fs::path folder = class_folders(row.at("case"), temporary);
    EXPECT_EQ(find_data_set({folder}).class_names.size(), std::stoi(row.at("classes")));

    testing::internal::CaptureStderr();
    const Totals training = read_all(folder);
    Totals validation;
    const std::string refusal = refusal_of([&] { validation = read_all(folder, Split::kValidation); });
    const std::string warnings = testing::internal::GetCapturedStderr() + training.skipped;
    EXPECT_EQ(training.usable, std::stoi(row.at("train_images")));
    EXPECT_EQ(training.label_sum, std::stoi(row.at("train_index_sum")));
    if (row.at("outcome") == "refuse") {
      EXPECT_THAT(refusal, HasSubstr(row.at("message_contains")));
      continue;
    }
    EXPECT_EQ(validation.usable, std::stoi(row.at("val_images")));
    EXPECT_EQ(validation.label_sum, std::stoi(row.at("val_index_sum")));
    EXPECT_EQ(warnings.empty(), row.at("outcome") == "run") << warnings;
    for (const std::string_view part : absl::StrSplit(row.at("message_contains"), ';')) {
      EXPECT_TRUE(part == "-" || warnings.find(part) != std::string::npos) << part;
    }
  }
}

std::set<std::string> names_in(const fs::path& folder, Split split, uint64_t seed) {
  DataSet data = find_data_set({folder});
  data.labels = {4};
  data.validation_split = 1 / 3.0;
  data.seed = seed;
  const auto source = open_source(data, split);
  std::set<std::string> names;
  for (int64_t index = 0; index < source->size(); ++index) names.insert(fs::relative(source->locate(index), folder));
  return names;
}

TEST(ClassFolders, ASplitIsSeededDisjointAndSurvivesAMove) {
  const TemporaryFolder temporary;
  const fs::path bare = class_folders("clean", temporary) / "train";
  const std::set<std::string> held_out = names_in(bare, Split::kValidation, 1);
  EXPECT_EQ(std::ranges::count_if(held_out, [](const std::string& name) { return name.starts_with("n90000002"); }), 2);
  EXPECT_EQ(names_in(fixture("folders/clean/train/"), Split::kValidation, 1), held_out);
  EXPECT_NE(names_in(bare, Split::kValidation, 2), held_out);

  std::set<std::string> all = names_in(bare, Split::kTraining, 1);
  EXPECT_EQ(all.size(), 16);
  all.insert(held_out.begin(), held_out.end());
  EXPECT_EQ(all.size(), 24);
}

TEST(ClassFolders, LinksAreFollowedButNotInCircles) {
  const TemporaryFolder temporary;
  const fs::path train = class_folders("clean", temporary) / "train";
  fs::create_directory_symlink(".", train / "n90000001/itself");
  fs::create_directory_symlink("..", train / "n90000001/up");
  fs::create_directory_symlink(fixture("folders/clean/val/n90000001"), train / "train");  // A class, like a tram.
  fs::copy(fixture("images/progressive.JPEG"), train / "n90000002/no_extension");
  EXPECT_EQ(find_data_set({train}).class_names.back(), "train");
  EXPECT_EQ(read_all(train).usable, 24 + 3 + 1);
}

TEST(ClassFolders, SplitsAreFoundUnderTheirOtherUsualNames) {
  const TemporaryFolder temporary;
  const fs::path folder = class_folders("clean", temporary);
  fs::rename(folder / "train", folder / "Training");
  fs::rename(folder / "val", folder / "Test");
  EXPECT_EQ(read_all(folder).label_sum, 36);
  EXPECT_EQ(read_all(folder, Split::kValidation).label_sum, 15);
}

TEST(ClassFolders, AValidationClassThatTrainingLacksIsRefused) {
  const TemporaryFolder temporary;
  const fs::path folder = class_folders("clean", temporary);
  fs::rename(folder / "val/n90000002", folder / "val/N90000002");
  EXPECT_THAT(refusal_of([&] { read_all(folder, Split::kValidation); }),
              HasSubstr("val/N90000002 is not one of the classes"));
  EXPECT_THAT(refusal_of([&] { open_folder(folder, Split::kTraining, {3}); }), HasSubstr("n90000004 has the label 3"));
}

}  // namespace
}  // namespace cnnbench
