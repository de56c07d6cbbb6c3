#include "report/read/inputs.h"

#include <cmath>

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "base/file.h"
#include "report/compare/pairs.h"
#include "report/report.h"
#include "support/records.h"

namespace cnnbench {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::Not;

constexpr std::string_view kOldLog = R"(WARNING:tensorflow:Something is deprecated
TensorFlow:  2.19
Model:       resnet20
Dataset:     cifar10 (synthetic)
Mode:        training
Batch size:  64 global
             32 per device
Devices:     ['horovod/cpu:0', 'horovod/cpu:1']
Optimizer:   momentum
Variables:   horovod
==========
Step	Img/sec	total_loss
1	images/sec: 60.3 +/- 0.0 (jitter = 0.0)	2.451
10	images/sec: 61.1 +/- 3.4 (jitter = 3.6)	nan
----------------------------------------------------------------
total images/sec: 123.45
----------------------------------------------------------------
)";

class ReportInputs : public testing::Test {
 protected:
  std::vector<cnnbench::Setup> read(std::string_view content, const std::string& name = "input") {
    write_file(folder / name, content);
    return read_inputs(std::array{(folder / name).string()});
  }

  // Each line once for each prefix.
  static std::string prefixed(std::initializer_list<std::string_view> prefixes, std::string_view end = "\n") {
    std::string text;
    for (const std::string_view line : absl::StrSplit(kOldLog, '\n')) {
      for (const std::string_view prefix : prefixes) text += fmt::format("{}{}{}", prefix, line, end);
    }
    return text;
  }

  static RunRecord made_up(const std::string& model, double rate, int64_t devices = 1, const Setting& data = {}) {
    return {.config = {{"model", model}, {"batch_size", int64_t{8}}, {"data_dir", data}},
            .command = {"cnnbench", "--model=" + model},
            .global_batch = 8 * devices,
            .images_per_sec = rate};
  }

  std::vector<cnnbench::Setup> read_runs(const std::string& name, const std::vector<RunRecord>& runs) {
    for (size_t i = 0; i < runs.size(); ++i) write_record(folder / name / fmt::format("{}.json", i), runs[i]);
    return read_inputs(std::array{(folder / name).string()});
  }

  TemporaryFolder folder;
};

TEST_F(ReportInputs, ALogReadsTheSameHoweverItWasCaptured) {
  std::string wide = "\xFF\xFE";
  for (const char letter : kOldLog) wide += {letter, '\0'};
  for (const std::string& text :
       {std::string(kOldLog), wide, prefixed({""}, "\r\n"), prefixed({"\x1b[1;32m"}, "\x1b[0m\n"), prefixed({"", ""}),
        prefixed({"[1,0]<stdout>:", "[1,1]<stdout>:"}), prefixed({"[0] ", "[1] "}), prefixed({" 9: ", "10: "}),
        prefixed({"[prterun-a-1@1,0]<stdout>: "}), prefixed({"node1: ", "node2: "}), prefixed({""}) + prefixed({""}),
        prefixed({"[1] "}).substr(0, 300) + "\n" + prefixed({"[0] "}), prefixed({"Jan  2 03:04:05 node1 job[7]: "}),
        prefixed({"worker-0  | ", "worker-1  | "}), prefixed({"2026-01-02T03:04:05.678Z "}),
        prefixed({"Fri Jan  2 03:04:05 2026[1,0]<stdout>:"}), prefixed({"[0]<stdout>:"}) + prefixed({"[1]<stdout>:"}),
        "\xE9\xFF junk\n" + std::string(kOldLog)}) {
    SCOPED_TRACE(text);
    const auto setup = read(text).at(0);
    EXPECT_THAT(setup.rates(), ElementsAre(123.45));
    EXPECT_EQ(setup.trait("model"), "resnet20");
    EXPECT_EQ(setup.trait("batch_size"), "32");
    EXPECT_EQ(setup.devices(), 2);
    EXPECT_EQ(setup.runs.at(0).steps.size(), 2U);
    EXPECT_TRUE(setup.runs[0].non_finite_loss);
  }
}

TEST_F(ReportInputs, AReportOfTwoProgramsComparesThoseAndNotTheirFlags) {
  RunRecord ours = made_up("resnet20", 246.9, 2);
  ours.config["optimizer"] = "sgd";
  EXPECT_THAT(to_text(make_report({read(kOldLog)[0], read_runs("ours", {ours})[0]}).summary),
              testing::StartsWith("cnnbench runs at 2.00x the speed of TensorFlow"));
}

TEST_F(ReportInputs, RunsInARowAreRepeats) {
  const std::string once = prefixed({"", ""});
  EXPECT_THAT(read(once + absl::StrReplaceAll(once, {{"123.45", "120.00"}})).at(0).rates(), ElementsAre(123.45, 120));
}

TEST_F(ReportInputs, OtherModelsInOneLogAreOtherSetUps) {
  const auto other = [](const std::string& log) {
    return absl::StrReplaceAll(log, {{"resnet20", "vgg16"}, {"123.45", "7.5"}});
  };
  for (const std::string& text :
       {prefixed({""}) + other(prefixed({""})), prefixed({"[pod/a] "}) + other(prefixed({"[pod/b] "}))}) {
    const auto setups = read(text);
    ASSERT_EQ(setups.size(), 2U);
    EXPECT_EQ(setups[1].trait("model"), "vgg16");
    EXPECT_THAT(setups[1].rates(), ElementsAre(7.5));
  }
}

TEST_F(ReportInputs, AGateFailsOnWhatBrokeOrTurnedErratic) {
  const auto before = read_runs("before", {made_up("vgg16", 100), made_up("vgg16", 101), made_up("vgg16", 102)});
  const Report erratic =
      compare(before, read_runs("erratic", {made_up("vgg16", 10), made_up("vgg16", 30), made_up("vgg16", 90)}), 0.97);
  EXPECT_THAT(erratic.failures(), ElementsAre(HasSubstr("0.297x")));
  EXPECT_THAT(to_text(erratic.summary), AllOf(HasSubstr("too noisy to tell"), HasSubstr("range from 10.00 to 90.00")));
  const Report broken = compare(before, read_runs("broken", {made_up("vgg16", 100), made_up("vgg16", NAN)}), 0.97);
  EXPECT_THAT(broken.failures(), ElementsAre(HasSubstr("1.json")));
}

TEST_F(ReportInputs, TheGateKeepsItsReleasedLines) {
  RunRecord first = made_up("vgg16", 100);
  first.config["forward_only"] = false;
  RunRecord second = first, inference = first;
  const auto before = read_runs("before", {first, second});
  first.faults = {"one", "two"};
  second.faults = {"three"};
  EXPECT_THAT(compare(before, read_runs("faulty", {first, second}), 0.97).failures(),
              ElementsAre("B has a fault: one", "B has a fault: two", "B has a fault: three"));
  inference.config["forward_only"] = true;
  EXPECT_THAT(compare(before, read_runs("inference", {inference}), 0.97).failures(),
              ElementsAre(testing::EndsWith(" cannot be compared, as the sides differ in --forward_only")));
}

TEST_F(ReportInputs, AVastIntervalStaysShort) {
  const Report wild = compare(read_runs("steady", {made_up("vgg16", 100), made_up("vgg16", 101)}),
                              read_runs("wild", {made_up("vgg16", 1), made_up("vgg16", 10000)}));
  EXPECT_THAT(to_text(wild.summary), AllOf(HasSubstr("0.00 to 2.57e+25 "), HasSubstr("0.00x to 2.57e+25x")));
}

TEST_F(ReportInputs, TheLargestBatchesPairThoughTheyDiffer) {
  const auto side = [&](const std::string& name, int64_t largest, double rate) {
    RunRecord run = made_up("vgg16", rate);
    run.config["batch_size"] = run.global_batch = largest;
    auto setups = read_runs(name, {made_up("vgg16", 10), run});
    setups.at(1).takes_largest_batch = true;
    return setups;
  };
  EXPECT_THAT(compare(side("a", 200, 10), side("b", 190, 5), 0.97).failures(),
              ElementsAre(HasSubstr("batch max is at 0.500x")));
}

TEST_F(ReportInputs, WhatIsCutOffSaysSo) {
  const std::string record = record_text(made_up("lenet", 5));
  for (size_t length = 1; length < record.size() - 1; length += 7)
    EXPECT_THAT(refusal_of([&] { read(record.substr(0, length)); }), HasSubstr("cut off")) << length;
  for (size_t length = kOldLog.find("Dataset"); length < kOldLog.find("123.45") + 6; ++length)
    EXPECT_THAT(refusal_of([&] { read(kOldLog.substr(0, length)); }), HasSubstr("cut off")) << length;
  EXPECT_THAT(refusal_of([&] { read(std::string_view("\x1F\x8B\x08\0\0\0\0\0\0\x03\x4B", 11)); }),
              HasSubstr("cut off"));
  EXPECT_THAT(refusal_of([&] { read("{\"a\":" + std::string(100, '[')); }), HasSubstr("64 deep"));
  EXPECT_THAT(refusal_of([&] { read(R"({"images_per_sec": "fast"})"); }), HasSubstr("\"images_per_sec\""));
  EXPECT_THAT(refusal_of([&] { read("a shopping list"); }), HasSubstr("is not a record"));
}

TEST_F(ReportInputs, ARecordIsWrittenAgainAsItWasRead) {
  RunRecord run = made_up("lenet", 5, 2);
  run.system = {{"flag", true}, {"number", 0.5}, {"list", std::vector<std::string>{"a", "b"}}};
  run.environment = {{"OMP_NUM_THREADS", std::string("3")}};
  run.started = time_in_utc();
  run.first_step_seconds = 1.5;
  run.skipped_examples = 2;
  run.finished = false;
  run.non_finite_loss = true;
  run.steps = {{1, 0.5, 0.25, 2.5, 0.1, 0.125, 0.0625}, {2, 0.5, 0, NAN, 0.1}};
  run.evaluations = {{2, 0.25, 0.75, 100}};
  run.seconds_to_accuracy = 3;
  run.planned_bytes = 1000;
  run.peak_bytes = 2000;
  run.efficiency = {0.5, "compute", {{"compute", 1.0}}, 1e9, std::nullopt, 0.25, "advice"};
  run.latency = Latency{0.5, 0.75};
  run.warnings = {"warning"};
  run.faults = {"fault"};
  run.ops = {{"conv1", "Conv2D", "direct", 0.25, 100, 10}};
  run.ranks = {{"a", "cpu:0", "0-1", 2, 1, 0.25, 0.5}, {"b", "cpu:1", "2-3", 2, 9, 0.25, 0.5}};
  run.transport = "MPI";
  run.buckets = {{4096, 0.5}};
  run.soak = SoakRecord{{{2, 1, 16, 3000, 50, 70, 1, std::nullopt, {"heat"}}}, "abc", 3, 1, 1.5, "unread"};
  const std::string text = record_text(run);
  const RunRecord again = read(text).at(0).runs.at(0);
  EXPECT_EQ(record_text(again), text);
  EXPECT_TRUE(std::isnan(again.steps.at(1).loss));
}

TEST_F(ReportInputs, ARecordOfTheFirstReleaseOpens) {
  const auto setup = read(read_file(fixture("record_schema_1.json"))).at(0);
  EXPECT_EQ(setup.trait("model"), "lenet");
  EXPECT_EQ(setup.runs.at(0).steps.size(), 2U);
  EXPECT_THAT(to_html(make_report({setup}).page), HasSubstr("lenet, batch 4 runs at"));
}

TEST_F(ReportInputs, TensorFlowsOpsPairWithOneDnnsAndAGpusCountOnce) {
  const auto stock = read(R"({"traceEvents": [
      {"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "/device:GPU:0/stream:all Compute"}},
      {"ph": "M", "name": "process_name", "pid": 2, "args": {"name": "/device:GPU:0/stream:7 Compute"}},
      {"ph": "X", "cat": "Op", "pid": 1, "ts": 0, "dur": 300, "args": {"name": "c", "op": "Conv2D"}},
      {"ph": "X", "cat": "Op", "pid": 2, "ts": 0, "dur": 300, "args": {"name": "c", "op": "Conv2D"}},
      {"ph": "X", "cat": "Op", "pid": 1, "ts": 300, "dur": 9, "args": {"name": "u", "op": "unknown"}},
      {"ph": "X", "cat": "Op", "pid": 1, "ts": 350, "dur": 50, "args": {"name": "r", "op": "Relu"}}]})");
  const auto fast = read(R"([{"ph": "X", "cat": "Op", "ts": 5, "dur": 100, "args": {"op": "_MklNativeConv2D"}}])");
  using testing::FieldsAre;
  EXPECT_THAT(pair_ops(stock[0].ops, fast[0].ops, OpKey::kType),
              ElementsAre(FieldsAre("Conv2D", 300e-6, 100e-6, false), FieldsAre("Relu", 50e-6, std::nullopt, false)));
  EXPECT_THAT(to_text(compare(stock, fast).summary), AllOf(HasSubstr("4.00x the speed"), HasSubstr("only in A")));
}

TEST_F(ReportInputs, PyTorchsNestedOpsCountOnceUnderTheOuterClass) {
  const auto setup = read(R"json({"traceEvents": [
      {"ph": "X", "cat": "Trace", "name": "PyTorch Profiler (0)", "pid": "Spans", "ts": 0, "dur": 9000},
      {"ph": "X", "cat": "cpu_op", "name": "aten::copy_", "ts": 20, "dur": 100},
      {"ph": "X", "cat": "cpu_op", "name": "aten::mkldnn_convolution", "ts": 10, "dur": 900},
      {"ph": "X", "cat": "cpu_op", "name": "aten::conv2d", "ts": 10, "dur": 1000},
      {"ph": "X", "cat": "cpu_op", "name": "aten::add_", "ts": 1010, "dur": 500}]})json")[0];
  const auto times = [&](OpKey key) {
    std::vector<std::string> texts;
    for (const OpRow& row : pair_ops(setup.ops, {}, key))
      texts.push_back(fmt::format("{} {:.0f}", row.name, 1e6 * row.a.value_or(0)));
    return texts;
  };
  EXPECT_THAT(times(OpKey::kType), testing::UnorderedElementsAre("aten::mkldnn_convolution 800", "aten::add_ 500",
                                                                 "aten::conv2d 100", "aten::copy_ 100"));
  EXPECT_THAT(times(OpKey::kClass), ElementsAre("convolution forward 1000", "element-wise and other 500"));
}

// Up to version 2.2, a kernel's "External id" is its correlation, which may be the id of some other op. The last kernel
// was launched by a thread whose id the trace does not translate.
TEST_F(ReportInputs, PyTorchsKernelsCountForTheOpThatLaunchedThem) {
  const auto times = [&](int first_id, int second_id) {
    const auto setup =
        read(absl::StrReplaceAll(R"json({"traceEvents": [
      {"ph": "X", "cat": "cpu_op", "name": "aten::conv2d", "tid": 1, "ts": 0, "dur": 50, "args": {"External id": 1}},
      {"ph": "X", "cat": "cpu_op", "name": "aten::relu", "tid": 1, "ts": 60, "dur": 30, "args": {"External id": 2}},
      {"ph": "X", "cat": "cpu_op", "name": "aten::add", "tid": 2, "ts": 100, "dur": 30, "args": {"External id": 3}},
      {"ph": "X", "cat": "cuda_runtime", "tid": 1, "ts": 10, "dur": 5, "args": {"correlation": 2}},
      {"ph": "X", "cat": "cuda_driver", "tid": 1, "ts": 70, "dur": 5, "args": {"correlation": 7}},
      {"ph": "X", "cat": "cuda_runtime", "tid": -9, "ts": 110, "dur": 5, "args": {"correlation": 8}},
      {"ph": "X", "cat": "kernel", "ts": 20, "dur": 900, "args": {"correlation": 2, "External id": FIRST}},
      {"ph": "X", "cat": "kernel", "ts": 920, "dur": 40, "args": {"correlation": 7, "External id": SECOND}},
      {"ph": "X", "cat": "kernel", "ts": 960, "dur": 10, "args": {"correlation": 8}}]})json",
                                 {{"FIRST", std::to_string(first_id)}, {"SECOND", std::to_string(second_id)}}))[0];
    std::vector<std::string> texts;
    for (const OpRow& row : pair_ops(setup.ops, {}, OpKey::kType))
      texts.push_back(fmt::format("{} {:.0f}", row.name, 1e6 * row.a.value_or(0)));
    return texts;
  };
  EXPECT_THAT(times(2, 7), ElementsAre("aten::conv2d 900", "aten::relu 40", "aten::add 10"));
  EXPECT_EQ(times(1, 2), times(2, 7));
}

TEST_F(ReportInputs, CellsPairByWhatWasSweptAndDifferencesAreListed) {
  std::vector<RunRecord> before, after;
  for (const double noise : {0.99, 1.0, 1.01, 0.995, 1.005}) {
    before.insert(before.end(), {made_up("vgg16", 10 * noise), made_up("alexnet", 100 * noise)});
    after.insert(after.end(), {made_up("alexnet", 80 * noise), made_up("vgg16", 10 / noise), made_up("lenet", 1)});
  }
  for (RunRecord& run : after) run.environment["OMP_NUM_THREADS"] = std::string("3");
  const Report comparison = compare(read_runs("before", before), read_runs("after", after), 0.97);
  EXPECT_THAT(comparison.failures(), ElementsAre(HasSubstr("alexnet, batch 8 is at 0.800x")));
  EXPECT_THAT(to_text(comparison.summary),
              AllOf(HasSubstr("slower in 1, within noise in 1"), HasSubstr("lenet, batch 8 has no counterpart"),
                    testing::ContainsRegex("OMP_NUM_THREADS +variable +unset +3")));
}

TEST_F(ReportInputs, AReportScalesAgainstTheIdealAndSetsRealBesideSynthetic) {
  const Setting real = std::string("imagenet");
  const std::string text = to_markdown(
      make_report(read_runs("all", {made_up("vgg16", 10), made_up("vgg16", 36, 4), made_up("vgg16", 8, 1, real)}))
          .summary);
  EXPECT_THAT(text, AllOf(HasSubstr("| vgg16, batch 8, synthetic | 10.00 (100%) | 36.00 (90%) |"),
                          HasSubstr("| vgg16, batch 8, 1 device | 10.00 | 8.00 | 80% |")));
}

TEST_F(ReportInputs, NamesStayText) {
  const std::string name = "=1+1,\"<script>&|\x1b[2J";
  RunRecord run = made_up(name, 5);
  run.system["<script>"] = name;
  run.steps = {{1, 1, 0, 2}};
  run.ops = {{name, name, name, 1, 100, 10}};
  run.efficiency = {.bottleneck = name, .peak_flops = 1e9, .advice = name};
  run.warnings = {name};
  const Report report = make_report(read_runs("odd", {run}));
  EXPECT_THAT(to_html(report.page), AllOf(Not(HasSubstr("<script")), HasSubstr("=1+1,&quot;&lt;script&gt;&amp;")));
  EXPECT_THAT(to_markdown(report.page), AllOf(Not(HasSubstr("<script")), HasSubstr("\\|")));
  EXPECT_THAT(to_text(report.page), Not(HasSubstr("\x1b")));
  EXPECT_THAT(to_csv(report.tables[0].table), AllOf(HasSubstr("\n\"'=1+1,\"\"<script>"), Not(HasSubstr("\"="))));
}

}  // namespace
}  // namespace cnnbench
