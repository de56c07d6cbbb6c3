#include <csignal>
#include <fstream>
#include <thread>

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "accept/judge/records.h"
#include "base/file.h"
#include "base/host.h"
#include "data/input.h"
#include "support/acceptance.h"
#include "support/gpus.h"
#include "support/jobs.h"

namespace cnnbench {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// Speed is not judged, as tests share their cores.
std::string small_acceptance(const TemporaryFolder& folder, const std::string& more) {
  return fmt::format("accept --model=lenet --batch_size=4 --fail_below=0 --out={} {}", (folder / "out").string(), more);
}

void await_file(const std::filesystem::path& file) {
  while (!std::filesystem::exists(file)) std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

void await_soak(const TemporaryFolder& folder, int rank) {
  await_file(folder / fmt::format("out/.roll/{}.at.4", rank));
}

pid_t nth_child(pid_t parent, int index) {
  std::ifstream children(fmt::format("/proc/{0}/task/{0}/children", parent));
  pid_t child = 0;
  for (int i = 0; i <= index; ++i) children >> child;
  if (!children) throw std::runtime_error("no such child");
  return child;
}

// The lowest bit of the first pixel, in each copy of the synthetic batch that a process holds.
void flip_a_bit(pid_t process) {
  const auto input = make_synthetic_input({4, 28, 1001}, Random(1234) / "input");
  const std::string_view pixels = bytes_of(input->next().images.first(16));
  std::ifstream maps(fmt::format("/proc/{}/maps", process));
  std::fstream memory(fmt::format("/proc/{}/mem", process));
  for (std::string line; std::getline(maps, line);) {
    if (line.find(" rw-p ") == std::string::npos) continue;
    const int64_t start = std::stoll(line, nullptr, 16);
    std::string bytes(std::stoll(line.substr(line.find('-') + 1), nullptr, 16) - start, '\0');
    memory.clear();
    memory.seekg(start).read(bytes.data(), bytes.size());
    for (size_t at = bytes.find(pixels); at != std::string::npos; at = bytes.find(pixels, at + 1))
      memory.seekp(start + at).put(pixels[0] ^ 1).flush();
  }
}

TEST(Accept, PassesThisMachineAndThenHoldsItToThat) {
  const TemporaryFolder folder, later;
  const Outcome outcome = run_program(small_acceptance(folder, "--num_gpus=3 --duration=1s"));
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("PASS: 3 devices on 1 host"));
  EXPECT_THAT(outcome.out, HasSubstr("3 pairs over gRPC"));
  EXPECT_THAT(outcome.out, ContainsRegex("3 devices trained together at .* predicted"));
  EXPECT_THAT(read_file(folder / "out/report.html"), HasSubstr("A prediction, not a measurement"));
  const Acceptance first = AcceptanceFolder(folder / "out").read();
  EXPECT_GT(first.devices[1].checks, 20);
  EXPECT_GT(soak_of(first.devices[1]).repeats, 0);

  EXPECT_THAT(run_program(small_acceptance(folder, "")).err, HasSubstr("holds an earlier acceptance"));
  const std::string baseline = "--baseline=" + (folder / "out").string();
  const Outcome again = run_ranks(3, small_acceptance(later, "--duration=1s " + baseline));
  EXPECT_THAT(again.out, HasSubstr("3 pairs over MPI"));
  EXPECT_EQ(soak_of(AcceptanceFolder(later / "out").read_device(0)).checksum, soak_of(first.devices[1]).checksum);
  EXPECT_EQ(
      run_program(fmt::format("report {0}/out --out={0}/strict.html --fail_below=2", later.path().string())).status, 3);
}

TEST(Accept, NamesAFlippedBitACrashAndAHostThatNeverAnswered) {
  const TemporaryFolder folder;
  HostLists lists(0, 4);
  lists.workers[3] = "127.0.0.9:1";
  std::deque<Process> ranks;
  for (int rank = 0; rank < 3; ++rank) {
    ranks.emplace_back(small_acceptance(folder, fmt::format("--duration=5s --peer_timeout_secs=6 --job_name=worker "
                                                            "--task_index={} --worker_hosts={}",
                                                            rank, fmt::join(lists.workers, ","))));
  }
  await_soak(folder, 1);
  flip_a_bit(nth_child(ranks[1].id(), 0));
  await_soak(folder, 2);
  kill(nth_child(ranks[2].id(), 0), SIGSEGV);

  const Outcome outcome = ranks[0].finish();
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.out, HasSubstr("with 3 faults"));
  EXPECT_THAT(read_file(folder / "out/drain.txt"), HasSubstr("127.0.0.[1,9]"));
  EXPECT_THAT(outcome.out, HasSubstr("(rank 1): silent corruption"));
  EXPECT_THAT(outcome.out, HasSubstr("(rank 2): failed during the soak: it crashed (Segmentation fault)"));
  EXPECT_THAT(outcome.out, HasSubstr("127.0.0.9 (rank 3): never answered"));
  EXPECT_THAT(outcome.out, HasSubstr("2 devices trained together"));
}

TEST(Accept, GoesOnUnderLaunchWhenARankIsKilled) {
  const TemporaryFolder folder;
  Process job("launch -np 3 " + small_acceptance(folder, "--duration=3s --peer_timeout_secs=6"));
  await_soak(folder, 0);
  kill(nth_child(nth_child(job.id(), 0), 0), SIGKILL);
  const Outcome outcome = job.finish();
  EXPECT_EQ(outcome.status, 3) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("(rank 0): stopped answering during the soak"));
  EXPECT_THAT(outcome.out, HasSubstr("2 devices trained together"));
}

TEST(Accept, ReadsEachGpuThroughNvmlOrSaysThatItCannot) {
  SKIP_WITHOUT_EMULATOR();
  const TemporaryFolder with, without, libraries;
  // With no NCCL, whose stand-in does not reach other processes.
  std::filesystem::copy(std::filesystem::path(kEmulator) / "libcnnbench_cuda.so", libraries.path());
  write_file(libraries / "libnccl.so.2", "");
  const std::string flags =
      fmt::format("--nvidia_libraries={} --precision=fp32 --duration=0", libraries.path().string());
  const std::string nvml = fmt::format("EMULATED_GPUS=2 LD_LIBRARY_PATH={}/nvml", kEmulator);
  const Outcome outcome = Process(small_acceptance(with, flags), nvml).finish();
  EXPECT_THAT(outcome.out, HasSubstr("PASS: 2 devices")) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("0000:02:00.0, serial 2: set-up: link_width is x8"));
  EXPECT_THAT(outcome.out, HasSubstr("serial 2: throttled by heat"));
  EXPECT_THAT(outcome.out, Not(HasSubstr("Not read")));
  const SoakSample all = merged(soak_of(AcceptanceFolder(with / "out").read_device(1)).samples);
  EXPECT_NEAR(all.watts.value_or(0), 300, 30);
  EXPECT_EQ(all.megahertz, 1400);

  if (shell("/sbin/ldconfig -p").out.find("libnvidia-ml.so.1") != std::string::npos) return;
  EXPECT_THAT(run_program(small_acceptance(without, flags)).out,
              HasSubstr("clock, temperature, power, throttling, memory errors. They come from NVML, which is missing"));
}

TEST(Accept, RefusesBadFlagsBeforeItWrites) {
  const TemporaryFolder folder;
  for (const auto& [flags, cause] : {std::pair{"--duration=2hours", "is not a duration"},
                                     {"--duration=-1h", "must be from 0"},
                                     {"--model=resnet5", "there is no model"},
                                     {"--baseline=nowhere", "nowhere is not a folder of 'cnnbench accept'"},
                                     {"--data_dir=x", "data_dir"}}) {
    const Outcome outcome = run_program(small_acceptance(folder, flags));
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
  EXPECT_FALSE(std::filesystem::exists(folder / "out"));
  write_file(folder / "out/report.html", "of a suite");
  EXPECT_THAT(run_program(small_acceptance(folder, "")).err, HasSubstr("holds another report"));
}

TEST(Duration, LeavesTrainingAsItWas) {
  const TemporaryFolder plain, soaked;
  const std::string flags =
      "--model=resnet20 --data_name=cifar10 --batch_size=4 --optimizer=adam --num_gpus=2 "
      "--num_warmup_batches=1 --num_batches=40 --train_dir=";
  record_of(flags + plain.path().string());
  const nlohmann::json record = record_of(flags + soaked.path().string() + " --duration=1h");
  EXPECT_GE(record["soak"]["repeats"], 1);
  EXPECT_EQ(record["soak"]["mismatches"], 0);
  EXPECT_EQ(largest_difference(plain / "model.ckpt-41.safetensors", soaked / "model.ckpt-41.safetensors"), 0);
}

TEST(Duration, EndsARunAndFindsAFlippedBit) {
  const std::string flags = "--model=lenet --batch_size=4 --init_learning_rate=1e-6 --duration=";
  const Outcome sound = run_program(flags + "1 --forward_only");
  EXPECT_EQ(sound.status, 0);
  EXPECT_THAT(sound.out, ContainsRegex("Soak: +[0-9]+ of .* gave the same bits.*total images/sec"));

  Process run(flags + "4s");
  run.await_output("images/sec:");
  flip_a_bit(run.id());
  const Outcome faulty = run.finish();
  EXPECT_EQ(faulty.status, 3);
  EXPECT_THAT(faulty.out, HasSubstr(fmt::format("cpu:0 on {}: silent corruption", host_name())));
  EXPECT_THAT(run_program(flags + "1h --learning_rate_schedule=cosine").err, HasSubstr("give --num_batches"));
}

TEST(Duration, MakesCheckSoak) {
  const Outcome outcome = run_program("check --model=lenet --duration=1s");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, ContainsRegex("checks passed.*Soaking for 1.0 s.*PASS"));
}

TEST(Predict, TakesALinkFromFlagsOrFromAllreduce) {
  const TemporaryFolder folder;
  const std::string run = folder / "run.json", link = folder / "link.json";
  run_program("--model=lenet --num_batches=2 --result_file=" + run);
  const Outcome in_bits = run_program(fmt::format("predict {} --bandwidth=8Gbit --latency=1ms", run));
  EXPECT_THAT(in_bits.out,
              ContainsRegex("A prediction, not a measurement.* 8.29 MiB.*8.00 Gbit/s and 1000.0 us.*\n +1024 "));
  for (const char* same : {"1GB/s", "'8000 Mb/s'", "8gbps"})
    EXPECT_EQ(run_program(fmt::format("predict {} --bandwidth={} --latency=1000us", run, same)).out, in_bits.out);
  EXPECT_THAT(run_program(fmt::format("predict {} --bandwidth=100", run)).err, HasSubstr("Give bits or bytes"));
  EXPECT_THAT(run_program(fmt::format("predict {} --link={}", run, run)).err,
              HasSubstr("not from 'cnnbench allreduce"));
  EXPECT_THAT(run_program(fmt::format("predict {} --bandwidth=1GB", fixture("record_schema_1.json").string())).err,
              HasSubstr("does not tell when gradients are ready"));

  const std::string hosts = fmt::format("predict {} --bandwidth=1GB --devices_per_host=6", run);
  EXPECT_THAT(run_program(hosts).err, HasSubstr("Give --local_bandwidth"));
  EXPECT_THAT(run_program(hosts + " --local_bandwidth=9GB").out, ContainsRegex("72.00 Gbit/s.*\n +12 [^\n]* 2\n"));

  run_ranks(2, "allreduce --max_bytes=1048576 --result_file=" + link);
  EXPECT_THAT(run_program(fmt::format("predict {} --link={}", run, link)).out, HasSubstr(describe(read_link(link))));
}

}  // namespace
}  // namespace cnnbench
