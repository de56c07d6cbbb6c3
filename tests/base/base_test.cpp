#include <algorithm>
#include <array>
#include <cmath>
#include <csignal>
#include <numeric>

#include <unistd.h>

#include "base/file.h"
#include "base/host.h"
#include "base/isolation.h"
#include "base/parallel.h"
#include "base/random.h"
#include "base/tensor_type.h"
#include "base/text.h"
#include "support/files.h"

namespace cnnbench {
namespace {

TEST(Random, FollowsSplitMix64) {
  // Seeded runs must repeat in later releases. This is SplitMix64's first output from the state 0xE220A8397B1DCDAF.
  Random random(0);
  Random copy = random;
  EXPECT_EQ(random.bits(), 0xA706DD2F4D197E6FU);
  EXPECT_EQ((copy / "crop" / 7).bits(), (random / "crop" / 7).bits()) << "a branch must not depend on earlier draws";
  EXPECT_NE((copy / 1 / 2).bits(), (copy / 2 / 1).bits());
}

TEST(Random, TruncatedNormalHasTheRightSpreadOnAnyNumberOfThreads) {
  std::vector<float> values(200'000);
  fill_truncated_normal(values, Random(1), 10, 2);
  double squares = 0;
  for (const float value : values) squares += (value - 10) * (value - 10);
  EXPECT_NEAR(std::accumulate(values.begin(), values.end(), 0.0) / values.size(), 10, 0.02);
  EXPECT_NEAR(std::sqrt(squares / values.size()), 2 * 0.87962566, 0.01);
  EXPECT_GE(std::ranges::min(values), 6);
  EXPECT_LE(std::ranges::max(values), 14);

  std::vector<float> again(values.size());
  set_thread_count(5);
  fill_truncated_normal(again, Random(1), 10, 2);
  set_thread_count(2);
  EXPECT_EQ(again, values);
}

TEST(Parallel, PartsCoverEveryItemOnce) {
  for (const int64_t count : {0, 1, 7, 1000}) {
    std::vector<int> visits(count);
    parallel_for(count, [&](Part part) {
      for (int64_t i = part.begin; i < part.end; ++i) ++visits[i];
    });
    EXPECT_EQ(visits, std::vector<int>(count, 1));
  }
}

TEST(Parallel, RethrowsTheFirstItemsError) {
  const auto fail_from_3 = [](int64_t item, int) {
    if (item >= 3) throw UserError("item {}", item);
  };
  EXPECT_EQ(refusal_of([&] { parallel_for_each(100, fail_from_3); }), "item 3");
}

TEST(Parallel, EveryThreadFlushesDenormals) {
  std::array<float, 2> products{1, 1};
  parallel_for(2, [&](Part part) {
    const volatile float tiny = 1e-30F;
    products[part.index] = tiny * 1e-10F;
  });
  EXPECT_THAT(products, testing::Each(0.0F));
}

TEST(TensorType, Bf16RoundsToNearestEven) {
  const auto rounded = [](double value) {
    uint16_t stored = 0;
    store_element(DType::kBF16, &stored, 0, value);
    return load_element(DType::kBF16, &stored, 0);
  };
  EXPECT_EQ(rounded(257), 256);
  EXPECT_EQ(rounded(259), 260);
  EXPECT_EQ(rounded(257.5), 258);
}

TEST(Text, FormatsBytesAndSuggestsNames) {
  EXPECT_EQ(format_bytes(812), "812 B");
  EXPECT_EQ(format_bytes(int64_t{75} << 19), "37.5 MiB");
  EXPECT_EQ(format_bytes(int64_t{3} << 30), "3.00 GiB");
  constexpr std::array<std::string_view, 3> kNames{"batch_size", "num_batches", "model"};
  EXPECT_EQ(did_you_mean("batch-size", kNames, "--"), " Did you mean --batch_size?");
  EXPECT_EQ(did_you_mean("batch", kNames), " Did you mean batch_size?");
  EXPECT_EQ(did_you_mean("frobnicate", kNames), "");
}

TEST(Host, RespectsLimitsOnAnyAncestorCgroup) {
  const TemporaryFolder root;
  write_file(root / "proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    8000 kB\n");
  EXPECT_EQ(available_memory_bytes(root.path()), 8000 * 1024);

  write_file(root / "proc/self/cgroup", "0::/job/step\n");
  write_file(root / "sys/fs/cgroup/job/step/memory.max", "max\n");
  write_file(root / "sys/fs/cgroup/job/memory.max", "5000\n");
  write_file(root / "sys/fs/cgroup/job/memory.stat", "anon 1000\nfile 3000\nanon_thp 7\n");
  write_file(root / "sys/fs/cgroup/job/cpu.max", "75000 50000\n");
  EXPECT_EQ(available_memory_bytes(root.path()), 4000) << "cached files can be dropped";
  EXPECT_EQ(usable_cores(root.path()), 1);
}

TEST(Host, ReadsVersion1Cgroups) {
  const TemporaryFolder root;
  write_file(root / "proc/self/cgroup", "4:memory:/job\n2:cpu,cpuacct:/\n");
  write_file(root / "sys/fs/cgroup/memory/job/memory.limit_in_bytes", "5000\n");
  write_file(root / "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  write_file(root / "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(available_memory_bytes(root.path()), 5000);
  EXPECT_EQ(usable_cores(root.path()), 1);
}

TEST(Isolation, EachJobRunsWhateverBecameOfTheOneBefore) {
  const auto job = [](int64_t index) -> std::string {
    if (index == 1) throw UserError("two\nlines");
    if (index == 2) std::raise(SIGKILL);
    if (index == 3) pause();
    if (index == 5) _exit(0);
    return std::to_string(index);
  };
  std::vector<std::string> told;
  run_isolated(6, 2, job,
               [&](int64_t, const JobResult& result) { told.push_back((result.succeeded ? "" : "! ") + result.text); });
  EXPECT_THAT(told, testing::ElementsAre("0", "! two lines", "! it crashed (Killed)", "! it did not end within 2 s",
                                         "4", "! it exited with status 0"));
}

TEST(Isolation, GivesUpOnAChildThatItsAlarmCannotEnd) {
  const JobResult result = run_isolated(1, [] { return std::to_string(raise(SIGSTOP)); });
  EXPECT_EQ(result.text, "it did not end within 1 s");
}

}  // namespace
}  // namespace cnnbench
