#include <absl/strings/str_replace.h>

#include "base/cores.h"
#include "base/host.h"
#include "support/files.h"
#include "support/process.h"

namespace cnnbench {
namespace {

// hwloc's synthetic machines make this one look as if it had hyperthreads, or NUMA nodes.
class Topologies : public testing::Test {
 protected:
  void SetUp() override {
    if (usable_cores() < 2) GTEST_SKIP() << "needs two cores";
  }

  nlohmann::json record_on(const std::string& machine, const std::string& more) const {
    const Outcome run = shell(fmt::format(
        "HWLOC_SYNTHETIC='{}' CNNBENCH_CACHE_DIR='{}' '{}' --device=cpu --model=resnet20 --data_name=cifar10 "
        "--batch_size=16 --num_warmup_batches=1 --num_batches=2 --result_file='{}' {}",
        machine, (folder / "cache").string(), PROGRAM, (folder / "record.json").string(), more));
    EXPECT_EQ(run.status, 0) << run.err;
    return nlohmann::json::parse(read_file(folder / "record.json"));
  }
  int threads_on_one_core(const std::string& more = "") const {
    return record_on(fmt::format("core:1 pu:{}", cpus), more)["system"]["threads"];
  }
  void rewrite_cache(std::string_view from, std::string_view to) const {
    for (const auto& file : std::filesystem::directory_iterator(folder / "cache/kernels"))
      write_file(file.path(), absl::StrReplaceAll(read_file(file.path()), {{from, to}}));
  }

  const int cpus = std::ranges::max(allowed_cores()) + 1;
  TemporaryFolder folder;
};

TEST_F(Topologies, TheTunerChoosesTheThreadCountUnlessAFlagOrACheckpointDoes) {
  const std::string train_dir = fmt::format("--train_dir='{}'", (folder / "run").string());
  threads_on_one_core();
  rewrite_cache("\tslower", "\tfaster");
  EXPECT_EQ(threads_on_one_core(train_dir), 1);
  EXPECT_EQ(threads_on_one_core("--num_intra_threads=2"), 2);
  rewrite_cache("\tfaster", "\tslower");
  EXPECT_EQ(threads_on_one_core(), usable_cores());
  EXPECT_EQ(threads_on_one_core(train_dir + " --num_batches=4"), 1);
}

TEST_F(Topologies, PlacingThreadsAndPagesOnNodesChangesNoBit) {
  const auto loss_on = [&](const std::string& machine) { return record_on(machine, "")["steps"].back()["loss"]; };
  const nlohmann::json on_one_node = loss_on(fmt::format("core:{} pu:1", cpus));
  EXPECT_EQ(loss_on(fmt::format("numa:{} core:1 pu:1", cpus)), on_one_node);
}

}  // namespace
}  // namespace cnnbench
