#include <csignal>

#include "base/file.h"
#include "base/text.h"
#include "cli/suite_plan.h"
#include "support/jobs.h"

namespace cnnbench {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;

std::vector<std::string> planned(std::vector<std::string> flags) {
  flags.emplace_back("--out=unused");
  std::vector<std::string> commands;
  for (const PlannedCell& cell : plan_suite(flags).cells)
    commands.push_back(cell.entry.command.substr(cell.entry.command.find("cnnbench")));
  return commands;
}

TEST(SuitePlan, HasEveryCombinationAndLeavesListsWhole) {
  EXPECT_THAT(planned({"--batch_size=1, max", "--model=b,a,b", "--undefok=x,y"}),
              ElementsAre("cnnbench --model=b --batch_size=1 --undefok=x,y",
                          "cnnbench --model=b --batch_size=max --undefok=x,y",
                          "cnnbench --model=a --batch_size=1 --undefok=x,y",
                          "cnnbench --model=a --batch_size=max --undefok=x,y"));
  EXPECT_THAT(planned({"--np=1,2", "-H", "a:1,b:1"}),
              ElementsAre("cnnbench launch -np 1 -H a:1,b:1", "cnnbench launch -np 2 -H a:1,b:1"));
  EXPECT_THAT(refusal_of([] { planned({"--precision=fp32,bf17"}); }), HasSubstr("bf17"));
  EXPECT_THAT(refusal_of([] { planned({"--fail_below=1"}); }), HasSubstr("give a --variant"));
  EXPECT_THAT(refusal_of([] { planned({"--train_dir=run"}); }), HasSubstr("would resume"));
  EXPECT_THAT(refusal_of([] { planned({"--variant=A=$(date)"}); }), HasSubstr("quote"));
}

TEST(SuitePlan, TensorFlowsTablesCoverAllHosts) {
  const std::vector<std::string> cells = planned({"--preset=tensorflow", "--hosts=a:4,b:2", "--data_dir=imagenet"});
  EXPECT_EQ(cells.size(), 5U * 2 * 4 * 2);  // Models, batches, 1, 2, 4 and 6 devices, and both kinds of data.
  EXPECT_THAT(cells, testing::IsSupersetOf(
                         {"cnnbench launch -np 6 -H a:4,b:2 --model=alexnet --batch_size=512 --data_dir=imagenet",
                          "cnnbench launch -np 1 -H a:4,b:2 --model=vgg16 --batch_size=32"}));
}

TEST(ShellLine, GivesTheShellTheVeryWords) {
  const std::vector<std::string> words{"A=x y", "printf", "[%s]", "it's", "", "$HOME;`id`", "--flag=a b"};
  EXPECT_EQ(shell(shell_line(words)).out, "[it's][][$HOME;`id`][--flag=a b]");
}

class Suites : public testing::Test {
 protected:
  std::string command(const std::string& flags) const {
    return fmt::format("suite --out='{}' --num_warmup_batches=1 --num_batches=2 --kernels=library {}",
                       folder.path().string(), flags);
  }

  TemporaryFolder folder;
};

TEST_F(Suites, InterleaveGoOnPastAFailureAndDoOnlyWhatIsMissing) {
  const std::string flags = "--model=lenet --batch_size=2,4,900000000 --repeats=";
  const Outcome first = run_program(command(flags + "2"));
  EXPECT_EQ(first.status, 0);
  EXPECT_THAT(first.out, ContainsRegex("size=2: .*size=4: .*size=900000000: failed: OOM.*size=4: .*size=2: "));
  EXPECT_THAT(read_file(folder / "results.csv"), AllOf(HasSubstr(",lenet,4,1,2,"), HasSubstr("OOM when allocating")));
  EXPECT_THAT(read_file(folder / "results.md"), HasSubstr("| out of memory |"));
  EXPECT_THAT(read_file(folder / "report.html"), HasSubstr("cnnbench --model=lenet --batch_size=4 "));
  EXPECT_THAT(run_program(command("--model=lenet --batch_size=4,2 --repeats=3")).out, HasSubstr(": 2 runs to do"));
  EXPECT_THAT(run_program(fmt::format("compare '{0}' '{0}' --fail_below=0.97", folder.path().string())).out,
              AllOf(HasSubstr("1.00x the speed of A over 2 set-ups"), HasSubstr("Passed")));
}

TEST_F(Suites, SweepRanksAndVariants) {
  const Outcome outcome =
      run_program(command("--model=lenet --batch_size=2 --repeats=1 --np=1,2 --variant='old: ONEDNN_MAX_CPU_ISA=SSE41' "
                          "--variant=/no/such/build"));
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("2 devices: old over as is"), HasSubstr("cannot run /no/such/build"),
                                 HasSubstr("Scaling")));
  EXPECT_THAT(read_file(folder / "report.html"), HasSubstr("ONEDNN_MAX_CPU_ISA=SSE41 cnnbench launch -np 2"));
}

TEST_F(Suites, RunAVariantAgainWhenItsFlagFileHasChanged) {
  const std::string flags = "--model=lenet --repeats=1 --variant='mine: --flagfile=" + (folder / "mine").string() + "'";
  write_file(folder / "mine", "--batch_size=2");
  EXPECT_THAT(run_program(command(flags)).out, HasSubstr(": 2 runs to do"));
  EXPECT_THAT(run_program(command(flags)).out, HasSubstr(": 0 runs to do"));
  write_file(folder / "mine", "--batch_size=3");
  EXPECT_THAT(run_program(command(flags)).out, HasSubstr(": 1 run to do"));
}

TEST_F(Suites, FindTheLargestBatch) {
  const Outcome outcome = shell("ulimit -v 1500000; '" PROGRAM "' " + command("--batch_size=max --repeats=2"));
  EXPECT_THAT(read_file(folder / "results.csv"), ContainsRegex(",trivial,[0-9]{3,},1,2,")) << outcome.out;
}

TEST_F(Suites, KeepWhatWasDoneWhenStopped) {
  Process suite(command("--model=lenet --batch_size=2 --repeats=1 --num_batches=1,100000000"));
  suite.await_output("[1/2]");
  EXPECT_THAT(run_program(command("")).err, HasSubstr("another suite is running"));
  suite.send(SIGTERM);
  EXPECT_EQ(suite.finish().status, 128 + SIGTERM);
  EXPECT_THAT(read_file(folder / "results.csv"), AllOf(HasSubstr(",lenet,2,1,1,"), HasSubstr("has not run yet")));
}

TEST(Compare, PairsFusedWithUnfusedAndGates) {
  const TemporaryFolder folder;
  const auto file = [&](const char* name) { return (folder / name).string(); };
  for (const auto& [name, flags] : {std::pair("a", "--kernels=library"), {"b", "--precision=bf16"}}) {
    const Outcome run =
        run_program(fmt::format("--model=lenet --batch_size=4 --num_batches=2 {} --result_file={}", flags, file(name)));
    write_file(file(name) + ".log", run.out + run.err);
  }
  const std::string sides = fmt::format("compare {} {} ", file("a"), file("b"));
  const Outcome outcome = run_program(sides + "--fail_below=999");
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("too few repeats"), ContainsRegex("kernels +flag +library +tuned"),
                                 HasSubstr("the precisions differ"), HasSubstr("only in A"), HasSubstr("By layer")));
  EXPECT_EQ(run_program(sides + "--fail_below=0.001").status, 0);
  std::filesystem::copy(file("a"), file("c"));
  EXPECT_THAT(run_program(sides + "--result_file=" + file("c")).err, HasSubstr("would replace the record"));
  EXPECT_THAT(run_program(sides + "--out=" + file("a")).err, HasSubstr("would replace an input"));
  EXPECT_THAT(run_program(sides + "--out=" + file("b") + ".log").err, HasSubstr("is not an earlier report"));
  EXPECT_THAT(run_program(fmt::format("compare {0} {0}.log", file("b"))).out, HasSubstr("1.00x the speed"));
}

}  // namespace
}  // namespace cnnbench
