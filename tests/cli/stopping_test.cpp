#include <csignal>

#include "base/file.h"
#include "checkpoint/train_dir.h"
#include "support/jobs.h"

// Every way to stop a run, and what it leaves.
namespace cnnbench {
namespace {

constexpr const char* kStoppedRun = " --model=lenet --image_size=8 --batch_size=2 --kernels=library ";

// Alone, and as ranks.
class Stopping : public testing::TestWithParam<const char*> {
 protected:
  std::string command(const std::string& more = "--num_batches=5000000") const {
    return fmt::format("{} {} --train_dir='{}' {} ", GetParam(), kStoppedRun, folder.path().string(), more);
  }
  // Gives "status N" on stdout.
  Outcome with_output(const std::string& more, const std::string& redirection) const {
    return shell(fmt::format("exec 3>&1; {{ '{}' {}; echo status $? >&3; }} {}", PROGRAM, command(more), redirection));
  }
  bool has_saved() const { return newest_checkpoint(folder.path()) != nullptr; }

  TemporaryFolder folder;
};

TEST_P(Stopping, EverySignalThatAsksForItSaves) {
  for (const int signal : {SIGHUP, SIGUSR1, SIGUSR2, SIGXCPU}) {
    std::filesystem::remove_all(folder.path());
    Process run(command("--num_batches=5000000 --display_every=1000"));
    run.await_output("images/sec");
    run.send(signal);
    EXPECT_EQ(run.finish().status, 128 + (signal == SIGUSR1 ? SIGTERM : signal));
    EXPECT_TRUE(has_saved()) << signal;
  }
}

TEST_P(Stopping, UnderNohupAHangUpChangesNothing) {
  Process run(command("--num_batches=5000000 --display_every=1000"), "nohup");
  run.await_output("images/sec");
  run.send(SIGHUP);
  run.await_output("2000\timages/sec");
  run.send(SIGTERM);
  EXPECT_EQ(run.finish().status, 128 + SIGTERM);
}

TEST_P(Stopping, AReaderThatLeavesLetsTheRunSave) {
  for (const char* pipe : {"| grep -q images/sec", "2>&1 | grep -q images/sec"}) {
    std::filesystem::remove_all(folder.path());
    EXPECT_EQ(with_output("--num_batches=20000 --display_every=1", pipe).out, "status 141\n");
    EXPECT_TRUE(has_saved());
  }
}

TEST_P(Stopping, ALogThatCannotBeWrittenIsAnErrorAndCostsNoWork) {
  const Outcome outcome = with_output("--num_batches=20", ">/dev/full");
  EXPECT_EQ(outcome.out, "status 1\n");
  EXPECT_THAT(outcome.err, HasSubstr("cannot write to stdout: No space left"));
  EXPECT_TRUE(std::filesystem::exists(folder / "model.ckpt-30.safetensors"));
}

INSTANTIATE_TEST_SUITE_P(All, Stopping, testing::Values("", "launch -np 2"),
                         [](const auto& test) { return test.index == 0 ? "alone" : "ranks"; });

TEST(Output, EveryCommandNoticesAFailedWrite) {
  for (const char* command : {"--version", "models", "flags", "--dry_run"}) {
    const Outcome outcome = run_program(fmt::format("{} >/dev/full", command));
    EXPECT_EQ(outcome.status, 1) << command;
    EXPECT_THAT(outcome.err, HasSubstr("cannot write to stdout"));
  }
}

// Linux drops the signals for which such a process has no handler.
TEST(FirstProcessOfAContainer, StopsWithNothingToSave) {
  const std::string unshare = "unshare --user --map-root-user --pid --kill-child";
  if (shell(unshare + " true").status != 0) GTEST_SKIP() << "this user may not make namespaces";
  Process container(fmt::format("{} --num_batches=50000 --display_every=1000", kStoppedRun), unshare);
  container.await_output("images/sec");
  kill(std::stoi(shell(fmt::format("cat /proc/{0}/task/{0}/children", container.id())).out), SIGTERM);
  EXPECT_EQ(container.finish().status, 128 + SIGTERM);
}

}  // namespace
}  // namespace cnnbench
