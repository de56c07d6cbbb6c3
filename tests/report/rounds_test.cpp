#include "base/file.h"
#include "base/json.h"
#include "report/read/inputs.h"
#include "report/read/suite_index.h"
#include "report/report.h"
#include "support/files.h"

// What a report makes of a suite, whose runs took turns.
namespace cnnbench {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::Not;

class Rounds : public testing::Test {
 protected:
  // The machine's speed changes by a third from round to round. Only the convolution gains.
  void add_cell(const std::string& model, const std::string& variant, double gain, Settings flags = {}) {
    const SuiteCell& cell = cells.emplace_back(SuiteCell{fmt::format("runs/{}", cells.size()), model, variant});
    flags.insert({{"model", model}, {"batch_size", int64_t{8}}, {"image_size", int64_t{96}}, {"forward_only", false}});
    flags.insert({{"precision", "fp32"}, {"data_name", "imagenet"}, {"data_dir", "pets"}});
    for (int round = 1; round <= 3; ++round) {
      const double pace = std::array{1.0, 0.7, 1.2}[round - 1] * (1 + 0.01 * ((round + cells.size()) % 3));
      write_record(record_path(folder.path(), cell, round),
                   {.config = flags,
                    .system = {{"cpu", "Some CPU"}, {"threads", int64_t{2}}, {"host", "h1"}},
                    .command = {"cnnbench"},
                    .started = fmt::format("2026-01-02T03:0{}:00Z", round),
                    .global_batch = 8,
                    .images_per_sec = 100 * gain * pace,
                    .ops = {{"a", "Conv2D", "", (1 / gain - 0.3) / pace},
                            {"b", "MaxPool", "", 0.295 / pace},
                            {"c", "Relu", "", 0.005 / gain / pace}}});
    }
    write_suite_index(folder.path(), cells);
  }

  Report report(std::optional<double> limit = {}) const {
    return make_report(read_inputs(std::array{folder.path().string()}), limit);
  }

  TemporaryFolder folder;
  std::vector<SuiteCell> cells;
};

TEST_F(Rounds, TheFirstLinesSayWhoWonWhyAndWhatWasMeasured) {
  for (const char* model : {"vgg16", "alexnet"}) add_cell(model, "", 1), add_cell(model, "new", 1.25);
  const std::string text = to_text(report().summary);
  EXPECT_THAT(text, testing::StartsWith("new runs at 1.25x the speed of the plain set-up over 2 set-ups: faster.\n"));
  EXPECT_THAT(text, AllOf(HasSubstr("from 3 rounds"), HasSubstr("faster in 6 of 6 pairs of runs"),
                          HasSubstr("Why: new spends less time on convolution forward"), Not(HasSubstr("imagenet"))));
  EXPECT_THAT(text, HasSubstr("training of vgg16 (96 x 96 pixels, batch 8) and alexnet (96 x 96 pixels, batch 8) in "
                              "fp32, on the data in pets.\nMachine: Some CPU (2 threads, host h1). Date: 2026-01-02"));
  EXPECT_THAT(to_csv(report().tables[0].table), ContainsRegex("p99_seconds,image_size,precision\n[^\n]*,96,fp32\n"));
}

TEST_F(Rounds, AnOpHasASpeedUpOnlyIfItIsLargeAndRepeatsConfirmIt) {
  add_cell("vgg16", "", 1), add_cell("vgg16", "new", 1.25);
  EXPECT_THAT(to_text(report().page), AllOf(ContainsRegex("Conv2D [ 0-9.]+ 1.40x\n"),
                                            ContainsRegex("MaxPool [ 0-9.]+ -\n"), ContainsRegex("Relu [ 0-9.]+ -\n")));
}

TEST_F(Rounds, TwoCellsPairByRoundButTheirCopiesDoNot) {
  add_cell("vgg16", "", 1), add_cell("vgg16", "new", 1.25);
  std::filesystem::copy(folder / "runs/1", folder / "copy");
  const auto against_plain = [&](const char* other) {
    const auto side = [&](const char* name) { return read_inputs(std::array{(folder / name).string()}); };
    return parse_json(to_json(compare(side("runs/0"), side(other))))["comparisons"][0];
  };
  EXPECT_EQ(against_plain("runs/1")["outcome"], "faster");
  EXPECT_EQ(against_plain("copy")["outcome"], "too noisy to tell");
  EXPECT_GT(against_plain("copy")["repeats_to_settle"], 3);
}

TEST_F(Rounds, InferenceIsNeverComparedOrPooledWithTraining) {
  const Settings inference{{"forward_only", true}};
  add_cell("vgg16", "", 1), add_cell("vgg16", "new", 1.25);
  add_cell("vgg16", "", 3, inference), add_cell("vgg16", "new", 3, inference);
  const nlohmann::json verdict = parse_json(to_json(report()));
  EXPECT_EQ(verdict["comparisons"].size(), 2U);
  EXPECT_EQ(verdict["headlines"][0]["mode"], "inference");
  EXPECT_NEAR(verdict["headlines"][1]["speed_up"], 1.25, 0.01);

  add_cell("alexnet", "", 1), add_cell("alexnet", "quick", 3, inference);
  EXPECT_THAT(to_text(report().summary), AllOf(HasSubstr("cannot be compared"), Not(HasSubstr("quick runs at"))));
  EXPECT_THAT(report(0.9).failures(), ElementsAre(HasSubstr("--forward_only")));
}

TEST_F(Rounds, TheGateComparesEachVariantWithItsPlainSetUp) {
  add_cell("vgg16", "", 1), add_cell("vgg16", "fast", 2), add_cell("vgg16", "slow", 0.92);
  EXPECT_THAT(report(0.97).failures(), ElementsAre(HasSubstr("slow is at 0.920x, below 0.97")));
  EXPECT_EQ(report(0.9).status(), Status::kPass);
  cells.push_back({.folder = "runs/none", .name = "large", .variant = "large", .failure = "OOM"});
  write_suite_index(folder.path(), cells);
  EXPECT_THAT(report(0.9).failures(), ElementsAre("large failed: OOM"));
  EXPECT_EQ(report().status(), Status::kPass);
}

TEST_F(Rounds, TheSuffixChoosesTheFormatAndNoOtherFileIsReplaced) {
  add_cell("vgg16", "", 1);
  for (const auto& [name, start] : {std::pair("a.md", "# cnnbench"),
                                    {"a.CSV", "name,model,"},
                                    {"a.json", "{\n \"schema\": 1"},
                                    {"a.txt", "<!DOCTYPE"}}) {
    for (int time = 0; time < 2; ++time) write_report(folder / name, report());
    EXPECT_THAT(read_file(folder / name), testing::StartsWith(start));
    write_file(folder / name, "my notes, which I need");
    EXPECT_THAT(refusal_of([&] { write_report(folder / name, report()); }), HasSubstr("not an earlier report"));
  }
  EXPECT_THAT(refusal_of([&] { write_report(folder / "runs/0/1.json", report()); }), HasSubstr("not an earlier"));
}

TEST(BarChart, MarksAWhiskerThatPassesTheAxis) {
  const auto page = [](double high) {
    return to_html({"", {{"", {BarChart{.groups = {{"a", {{10, "10", Range{5, high}}}}}}}}}});
  };
  EXPECT_THAT(page(500), AllOf(HasSubstr("goes past the axis"), HasSubstr(">20</text>")));
  EXPECT_THAT(page(15), Not(HasSubstr("goes past the axis")));
}

}  // namespace
}  // namespace cnnbench
