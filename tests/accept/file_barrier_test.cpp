#include "accept/file_barrier.h"

#include <future>

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "comm/launcher.h"
#include "support/files.h"

namespace cnnbench {
namespace {

TEST(FileBarrier, WaitsForTheLivingAndNotForTheDead) {
  const TemporaryFolder folder;
  const Timeouts timeouts{0.5};
  FileBarrier first(folder.path(), 0, 5, timeouts), slow(folder.path(), 1, 5, timeouts),
      ahead(folder.path(), 2, 5, timeouts);
  FileBarrier(folder.path(), 3, 5, timeouts).arrive(0);  // Dies after that, and rank 4 never starts.
  ahead.arrive(7);
  auto present = std::async([&] { return first.meet(1); });
  EXPECT_EQ(present.wait_for(std::chrono::milliseconds(1500)), std::future_status::timeout);
  slow.arrive(1);
  EXPECT_THAT(present.get(), testing::ElementsAre(0, 1, 2));

  EXPECT_TRUE(slow.wins("prize"));
  EXPECT_FALSE(first.wins("prize"));
}

TEST(SlurmHosts, CompressToAListThatExpandsToTheSameHosts) {
  EXPECT_EQ(compress_host_list(expand_host_list("gpu[10,08-09,12,12],login,a7")), "a7,gpu[08-10,12],login");
  EXPECT_TRUE(rc::check([] {
    const auto hosts = *rc::gen::container<std::set<std::string>>(rc::gen::nonEmpty(
        rc::gen::resize(4, rc::gen::container<std::string>(rc::gen::element('n', '0', '1', '2', '9')))));
    const std::vector<std::string> again =
        expand_host_list(compress_host_list(std::vector(hosts.begin(), hosts.end())));
    RC_ASSERT(again.size() == hosts.size() && std::set(again.begin(), again.end()) == hosts);
  }));
}

TEST(SlurmHosts, FollowTheListAndTheCountsOfTasks) {
  EXPECT_THAT(
      expand_host_list("login,gpu[08-10,3],r[1-2]n[0,5].ib"),
      testing::ElementsAre("login", "gpu08", "gpu09", "gpu10", "gpu3", "r1n0.ib", "r1n5.ib", "r2n0.ib", "r2n5.ib"));
  setenv("SLURM_STEP_NODELIST", "n[1-3]", 1);
  setenv("SLURM_STEP_TASKS_PER_NODE", "2(x2),1", 1);
  EXPECT_THAT(slurm_hosts(), testing::ElementsAre("n1", "n1", "n2", "n2", "n3"));
  setenv("SLURM_DISTRIBUTION", "cyclic", 1);
  EXPECT_THAT(slurm_hosts(), testing::IsEmpty());
}

}  // namespace
}  // namespace cnnbench
