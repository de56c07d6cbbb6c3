#include "verify/verify.h"

#include <absl/strings/str_split.h>

#include "base/file.h"
#include "support/data.h"
#include "support/files.h"
#include "verify/presentation.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

TEST(Verify, ListsEveryProblemAndCountsTheRest) {
  const TemporaryFolder folder;
  fs::copy(fixture("tfrecords/bad_images"), folder.path());
  for (const std::string damaged : {"flipped_byte/train-00001-of-00004", "truncated_record/train-00003-of-00004"})
    write_file(folder / fs::path(damaged).filename(), read_file(fixture("tfrecords/" + damaged)));
  const Findings findings = verify(data_in(folder.path()));
  EXPECT_EQ(std::ranges::count(findings.problems, true, &Problem::stops_a_run), 2);
  EXPECT_EQ(std::ranges::count(findings.problems, false, &Problem::stops_a_run), 8);
  EXPECT_EQ(findings.splits.at(0).usable, (7 - 4) + (6 - 1) + 7 + 5);  // By shard.
  EXPECT_THAT(findings.splits.at(1).by_label,
              testing::ElementsAre(std::pair(1, 3), std::pair(128, 3), std::pair(437, 3), std::pair(1000, 2)));
}

// This runs under the sanitizers, which the whole program does not.
TEST(Verify, EachDownloadHasItsExpectedOutcome) {
  const TemporaryFolder folder;
  unpack_downloads(folder);
  for (const Row& row : read_table("downloads.tsv")) {
    SCOPED_TRACE(row.at("folder") + " " + row.at("flags"));
    std::map<std::string, std::string> flags;
    for (const std::string_view flag : absl::StrSplit(row.at("flags"), ' ')) flags.insert(absl::StrSplit(flag, '='));
    const auto file = [&](const std::string& flag) { return flags.contains(flag) ? folder / flags[flag] : fs::path(); };

    std::string outcome = "run", messages;
    try {
      DataSet data = data_in(folder / row.at("folder"), {.train_labels = file("--train_labels"),
                                                         .validation_labels = file("--validation_labels"),
                                                         .label_feature = flags["--label_feature"]});
      if (flags.contains("--num_classes")) data.labels.classes = std::stoi(flags["--num_classes"]);
      const Findings findings = verify(data, {.makes_thumbnails = true});
      messages = to_html(report_of(data, findings).page);
      if (!findings.problems.empty()) outcome = "warn";
      if (std::ranges::count(findings.problems, true, &Problem::stops_a_run) > 0) throw UserError("{}", messages);
      EXPECT_EQ(std::to_string(data.labels.classes), row.at("classes"));
      EXPECT_EQ(std::to_string(findings.splits.at(0).usable), row.at("train"));
      EXPECT_EQ(findings.splits.size() > 1 ? std::to_string(findings.splits[1].usable) : "-", row.at("validation"));
    } catch (const UserError& error) {
      outcome = "refuse";
      messages = error.what();
    }
    EXPECT_EQ(outcome, row.at("outcome"));
    for (const std::string_view part : absl::StrSplit(row.at("message_contains"), ';'))
      EXPECT_TRUE(messages.find(part) != std::string::npos || part == "-") << part;
  }
  const Findings pointers = verify(data_in(folder / "lfs_pointers/pictures"));
  EXPECT_THAT(pointers.problems.at(0).text, HasSubstr("Git LFS"));
}

TEST(Verify, FindsTheSamePixelsInTwoSplitsOrClasses) {
  const TemporaryFolder folder;
  const std::pair<std::string, std::string> kCopies[] = {
      {"rgb.bmp", "train/a/1"},  {"rgb.tif", "val/a/2"},    {"grey.pgm", "train/a/3"}, {"grey.bmp", "train/b/4"},
      {"bits.pbm", "train/b/5"}, {"bits.bmp", "train/b/6"}, {"lossy.webp", "val/b/7"}};
  for (const auto& [from, to] : kCopies) write_file(folder / to, read_file(fixture("picture_formats/" + from)));
  const Findings findings = verify(data_in(folder.path()), {.makes_thumbnails = true});
  EXPECT_EQ(findings.pictures_in_two_splits, 1);
  EXPECT_EQ(findings.pictures_in_two_classes, 1);
  ASSERT_EQ(findings.twins.size(), 2);
  EXPECT_EQ(findings.twins[0].copies.at(1).place, folder / "val/a/2");
  EXPECT_EQ(findings.twins[1].copies.at(1).place, folder / "train/b/4");
  EXPECT_EQ(findings.splits.at(0).thumbnails.at(1).size(), 3);
}

}  // namespace
}  // namespace cnnbench
