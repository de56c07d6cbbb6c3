#include "base/file.h"
#include "support/jobs.h"

// What 'compare' pairs, and what --fail_below lets pass.
namespace cnnbench {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::AllOf;
using testing::ContainsRegex;
using testing::Not;

class Gate : public testing::Test {
 protected:
  Outcome run(const std::string& arguments) const {
    return shell(fmt::format("cd '{}' && '{}' {}", folder.path().string(), PROGRAM, arguments));
  }

  // A is a released file or folder, and B its copy, in which `file` has been patched.
  Outcome against_patched(const char* input, const char* file, const char* patch) const {
    for (const char* side : {"a", "b"}) {
      fs::remove_all(folder / side);
      fs::copy(fixture("released/802fe32") / input, folder / side, fs::copy_options::recursive);
    }
    const fs::path path = *file == '\0' ? folder / "b" : folder / "b" / file;
    json object = json::parse(read_file(path));
    object.merge_patch(json::parse(patch));
    write_file(path, object.dump());
    return run("compare a b --fail_below=0.97");
  }

  void write_log(const std::string& place, int batch, double rate) const {
    write_file(folder / place / "throughput/1",
               fmt::format("TensorFlow:  1.15\nModel:       resnet50\nBatch size:  {0} global\n  {0} per device\n"
                           "total images/sec: {1:.2f}\n",
                           batch, rate));
  }

  TemporaryFolder folder;
};

TEST_F(Gate, FailsOnWhatIsBrokenOrNotComparable) {
  EXPECT_EQ(against_patched("record.json", "", "{}").status, 0);
  const std::pair<const char*, const char*> kPatches[] = {{R"({"non_finite_loss": true})", "not finite"},
                                                          {R"({"faults": ["wrong bits"]})", "wrong bits"},
                                                          {R"({"config": {"model": "resnet32"}})", "--model"},
                                                          {R"({"config": {"image_size": 16}})", "--image_size"},
                                                          {R"({"config": {"forward_only": true}})", "--forward_only"}};
  for (const auto& [patch, cause] : kPatches) {
    const Outcome outcome = against_patched("record.json", "", patch);
    EXPECT_EQ(outcome.status, 3) << patch;
    EXPECT_THAT(outcome.out, ContainsRegex(fmt::format("Regression: .*{}", cause)));
  }
}

TEST_F(Gate, ReadsEachDeviceOfAnAcceptance) {
  EXPECT_EQ(against_patched("accept", "devices/1.json", "{}").status, 0);
  const Outcome faulty = against_patched("accept", "devices/1.json", R"({"soak": {"mismatches": 1}})");
  EXPECT_EQ(faulty.status, 3);
  EXPECT_THAT(faulty.out, ContainsRegex("Regression: .*rank 1"));
  const char* slow = R"({"soak": {"samples": [{"seconds": 100, "busy_seconds": 100, "images": 1}]}})";
  EXPECT_THAT(against_patched("accept", "devices/1.json", slow).out, ContainsRegex("Regression: .*rank 1 is at 0.0"));
}

// Only the names of the folders tell the precision.
TEST_F(Gate, TreesOfLogsPairByTheFoldersThatTheyShare) {
  write_log("old/fp32/resnet50-24", 24, 250);
  write_log("old/fp16/resnet50-48", 48, 400);
  write_log("old/int8/resnet50-96", 96, 900);
  write_log("new/fp32/resnet50-48", 48, 300);
  write_log("new/fp16/resnet50-96", 96, 480);
  write_log("new/bf16/resnet50-96", 96, 470);
  EXPECT_THAT(run("compare old new").out,
              AllOf(HasSubstr("1.20x the speed of A over 2 set-ups"), ContainsRegex("batch_size +flag +24 +48"),
                    ContainsRegex("int8[^\n]* has no"), HasSubstr("precision"), Not(HasSubstr("Nothing"))));
}

TEST_F(Gate, LogsInOtherFoldersAreNoRepeats) {
  write_log("logs/fp32", 96, 206);
  write_log("logs/fp16", 96, 280);
  run("report logs --out=page.html");
  EXPECT_THAT(read_file(folder / "page.html"), AllOf(HasSubstr("206.0"), HasSubstr("280.0"), Not(HasSubstr("243.0"))));
}

TEST_F(Gate, AFileOfTooManyValuesIsRefusedBeforeItIsParsed) {
  std::string text = "[";
  for (int i = 0; i < 30'000'000; ++i) text += "{},";
  write_file(folder / "huge", text + "{}]");
  const Outcome outcome = shell(fmt::format("ulimit -v 2000000; '{}' report '{}' --out='{}'", PROGRAM,
                                            (folder / "huge").string(), (folder / "page.html").string()));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("million values"));
}

}  // namespace
}  // namespace cnnbench
