#include <csignal>

#include "base/cores.h"
#include "base/file.h"
#include "support/jobs.h"

// Real processes that die, freeze, stay away or do not belong.
namespace cnnbench {
namespace {

const std::string kSmallRun = " --model=lenet --image_size=8 --batch_size=2 --kernels=library --num_warmup_batches=1 ";
const std::string kEndlessRun = kSmallRun + "--num_batches=5000000 --display_every=5000000 --peer_timeout_secs=8 ";
constexpr const char* kUnderWay = "images/sec";

void expect_failure(const Outcome& outcome, const std::string& cause) {
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr(cause));
}

struct Mishap {
  const char* name;
  const char* mode;
  const char* role;
  int index;
  int signal;  // 0 if it never starts.
};

class Mishaps : public testing::TestWithParam<Mishap> {};

TEST_P(Mishaps, EndEveryProcessWithThePeersName) {
  const auto [name, mode, victims_role, victims_index, signal] = GetParam();
  const std::string_view role_to_hit = victims_role;
  const bool has_controller = mode == std::string_view("distributed_all_reduce");
  const HostLists lists(mode == std::string_view("parameter_server") ? 2 : 0, 2);
  std::deque<Process> others;
  std::optional<Process> victim;
  const auto start = [&](std::string_view role, int index) {
    const std::string flags = fmt::format("{} --variable_update={} --controller_host=127.0.0.1:1 {}", kEndlessRun, mode,
                                          lists.flags(role, index));
    if (role != role_to_hit || index != victims_index) {
      others.emplace_back(flags);
    } else if (signal != 0) {
      victim.emplace(flags);
    }
  };
  for (int index = 0; index < 2; ++index) start("worker", index);
  for (int index = 0; index < std::ssize(lists.servers); ++index) start("ps", index);
  if (has_controller) start("controller", 0);
  if (victim) {
    (role_to_hit == "controller" ? *victim : others[0]).await_output(kUnderWay);
    victim->send(signal);
  }
  const std::string address = role_to_hit == "ps"       ? lists.servers[victims_index]
                              : role_to_hit == "worker" ? lists.workers[victims_index]
                                                        : "127.0.0.1:1";
  for (Process& other : others)
    expect_failure(other.finish(), fmt::format("{} {} ({}) has", role_to_hit, victims_index, address));
}

INSTANTIATE_TEST_SUITE_P(All, Mishaps,
                         testing::Values(Mishap{"dead_worker", "parameter_server", "worker", 1, SIGKILL},
                                         Mishap{"frozen_worker", "parameter_server", "worker", 0, SIGSTOP},
                                         Mishap{"absent_worker", "parameter_server", "worker", 0, 0},
                                         Mishap{"dead_ps", "parameter_server", "ps", 0, SIGKILL},
                                         Mishap{"frozen_ps", "parameter_server", "ps", 1, SIGSTOP},
                                         Mishap{"absent_ps", "parameter_server", "ps", 1, 0},
                                         Mishap{"dead_shard", "collective_all_reduce", "worker", 0, SIGKILL},
                                         Mishap{"frozen_shard", "distributed_all_reduce", "worker", 1, SIGSTOP},
                                         Mishap{"dead_controller", "distributed_all_reduce", "controller", 0, SIGKILL},
                                         Mishap{"frozen_controller", "distributed_all_reduce", "controller", 0,
                                                SIGSTOP}),
                         [](const auto& test) { return test.param.name; });

// Of rank 1 among the grandchildren of `cnnbench launch`.
pid_t second_rank_under(const Process& launch) {
  const std::string command =
      "for p in $(cat /proc/{0}/task/*/children); do for r in $(cat /proc/$p/task/*/children); do "
      "grep -qz '^OMPI_COMM_WORLD_RANK=1$' /proc/$r/environ && echo $r; done; done";
  return std::stoi(shell(fmt::format(fmt::runtime(command), launch.id())).out);
}

TEST(Ranks, ADeadOrFrozenOneEndsTheJobAndARestartResumes) {
  for (const int signal : {SIGKILL, SIGSTOP}) {
    const TemporaryFolder folder;
    const std::string command =
        "launch -np 3 " + kEndlessRun + "--save_model_steps=1 --train_dir=" + folder.path().string();
    Process launch(command);
    launch.await_output(kUnderWay);
    kill(second_rank_under(launch), signal);
    expect_failure(launch.finish(), signal == SIGKILL ? "rank 1 " : "has stopped answering");

    Process again(command);
    again.await_output(kUnderWay);
    again.send(SIGINT);
    const Outcome outcome = again.finish();
    EXPECT_EQ(outcome.status, 130);
    EXPECT_THAT(outcome.out, HasSubstr("Successfully loaded model"));
    EXPECT_THAT(outcome.err, HasSubstr("interrupted, and saved at step"));
  }
}

TEST(Ranks, RunUnderPlainMpirunAndMustBeAlike) {
  const std::string mpirun = CNNBENCH_MPIRUN " --allow-run-as-root --oversubscribe -np ";
  EXPECT_THAT(Process(kSmallRun + "--num_batches=1", mpirun + "2").finish().out, HasSubstr("4 global"));
  expect_failure(
      Process(fmt::format("{0} : -np 1 '{1}' {0} --batch_size=3", kSmallRun, PROGRAM), mpirun + "1").finish(),
      "--batch_size is 3 in rank 1, but 2 in rank 0");
}

TEST(Ranks, AreNotPiledOnOneCoreByOpenMpsBinding) {
  expect_failure(Process(kSmallRun + "--num_gpus=2", "OMP_PROC_BIND=true").finish(), "OMP_PROC_BIND");
  const auto map = [](const char* variables) {
    const std::string log = Process("launch -np 2 --num_batches=1" + kSmallRun, variables).finish().out;
    return log.substr(log.find("Ranks:"), log.find("Generating") - log.find("Ranks:"));
  };
  EXPECT_EQ(map("OMP_PROC_BIND=true"), map(""));
}

TEST(Ranks, NeverRunAsIndependentCopies) {
  for (const char* variables :
       {"PMI_RANK=0 PMI_SIZE=2", "HOROVOD_RANK=1 HOROVOD_SIZE=2", "SLURM_PROCID=0 SLURM_NTASKS=2",
        "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2",
        "SLURM_JOB_ID=7 SLURM_STEP_ID=1 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2 SLURM_PTY_PORT=9 SLURM_TASK_PID=$$"}) {
    expect_failure(Process(kSmallRun, variables).finish(), "'cnnbench launch -np 2'");
    expect_failure(Process(kSmallRun + "--variable_update=replicated", variables).finish(), "each train alone");
  }
  const char* batch_script = "SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=2";
  EXPECT_EQ(Process(kSmallRun + "--num_batches=1", batch_script).finish().status, 0);
}

// Each has the variables of a step of two tasks. The batch script has inherited them from such a shell.
TEST(Ranks, AnInteractiveShellAndItsBatchScriptsRunOnce) {
  const TemporaryFolder folder;
  write_file(folder / "task",
             "export SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2\n"
             "export SLURM_PTY_PORT=9 SLURM_TASK_PID=$$\n'" PROGRAM "' --dry_run; exit $?\n");
  const auto status = [&](const char* start) {
    return shell(fmt::format("cd '{}' && {} </dev/null", folder.path().string(), start)).status;
  };
  EXPECT_EQ(status("script -qec 'sh task --dry_run' /dev/null"), 0);
  const auto batch = [&](const char* title) {
    return shell(fmt::format(R"(cd '{}' && bash -c 'exec -a "{}" bash -c "sh task; exit"' </dev/null)",
                             folder.path().string(), title));
  };
  EXPECT_THAT(batch("slurmstepd: [7.batch]").out, HasSubstr("Batch size:  32 global"));
  EXPECT_THAT(batch("slurmstepd: [7.1]").out, HasSubstr("Batch size:  64 global"));
}

TEST(Ranks, GetTheVariablesOfNetworksAndThoseOfDashX) {
  const TemporaryFolder folder;
  const std::string flags = "--num_batches=1 --result_file=" + (folder / "run.json").string() + kSmallRun;
  EXPECT_EQ(Process("launch -np 2 -x NCCL_A=1 -x HOME " + flags, "FI_B=2 PSM2_C=3 ZE_D=4").finish().status, 0);
  const nlohmann::json variables = nlohmann::json::parse(read_file(folder / "run.json"))["environment"];
  for (const char* name : {"NCCL_A", "FI_B", "PSM2_C", "ZE_D"}) EXPECT_TRUE(variables.contains(name)) << name;
}

TEST(Threads, ThatMustShareACoreGetAWarningWithTheFix) {
  const std::vector<int> cores = allowed_cores();
  if (cores.size() < 2) GTEST_SKIP() << "there is only one core";
  const auto notices = [](const std::string& prefix, const std::string& more) {
    return Process(kSmallRun + "--num_batches=1 " + more, prefix).finish().err;
  };
  EXPECT_THAT(notices(fmt::format("taskset -c {}", cores[0]), "--num_intra_threads=2"),
              HasSubstr("--num_intra_threads=1"));
  EXPECT_THAT(notices(fmt::format("GOMP_CPU_AFFINITY={}", cores[0]), "--num_intra_threads=2"),
              HasSubstr("GOMP_CPU_AFFINITY"));
  EXPECT_EQ(notices("OMP_PROC_BIND=true", "--num_intra_threads=2"), "");
  const std::string mpirun = CNNBENCH_MPIRUN " --allow-run-as-root -np 1";
  EXPECT_THAT(notices(mpirun + " --bind-to hwthread", ""), HasSubstr("--bind-to none"));
  EXPECT_EQ(notices(mpirun + " --bind-to none", ""), "");
}

TEST(Clusters, AStrangerIsTurnedAwayAndTheJobGoesOn) {
  const HostLists lists(1, 2);
  const std::string flags = kSmallRun + "--num_batches=2", token = "CNNBENCH_TOKEN=secret";
  Process server(lists.flags("ps", 0), token), first(flags + lists.flags("worker", 0), token);
  const auto second = [&](const std::string& more, const std::string& variables) {
    return Process(flags + lists.flags("worker", 1) + more, variables).finish();
  };
  expect_failure(second("--model=trivial", token), "--model is left at its default in worker 1");
  expect_failure(second("--batch_size=3", token), "--batch_size is 3 in worker 1");
  expect_failure(second("--init_weights=any", token), "--init_weights is given in worker 1");
  expect_failure(second("", ""), "CNNBENCH_TOKEN");
  expect_failure(second("", "CNNBENCH_TOKEN=secreT"), "CNNBENCH_TOKEN");
  expect_failure(second("--task_index=0", token), "another process has joined");
  expect_failure(Process(lists.flags("ps", 0), token).finish(), "cannot listen on " + lists.servers[0]);
  EXPECT_THAT(second("", token).out, testing::AllOf(HasSubstr("['/job:worker/replica:0/task:1/cpu:0']"),
                                                    HasSubstr("Sync:        True"), HasSubstr("total images/sec")));
  EXPECT_EQ(first.finish().status, 0);
  EXPECT_EQ(server.finish().status, 0);
}

TEST(Clusters, AServerStaysWithAFlagAndAControllerPrintsTheLog) {
  const HostLists lists(1, 1);
  Process server(lists.flags("ps", 0) + "--keep_serving");
  for (const char* steps : {"--num_batches=1", "--num_batches=2"})
    EXPECT_EQ(Process(kSmallRun + steps + lists.flags("worker", 0)).finish().status, 0);
  EXPECT_TRUE(server.is_running());

  const std::string flags =
      kSmallRun + "--num_batches=1 --variable_update=distributed_all_reduce --controller_host=a:1";
  Process worker(flags + lists.flags("worker", 0));
  const Outcome controller = Process(flags + lists.flags("controller", 0)).finish();
  EXPECT_EQ(controller.status, 0);
  EXPECT_THAT(controller.out, HasSubstr("SingleSess:  True"));
  EXPECT_EQ(worker.finish().out, "Starting worker 0\n" + controller.out);
}

TEST(Clusters, ASignalToAnyProcessSavesAndStopsAll) {
  for (const char* sync : {"--cross_replica_sync", "--nocross_replica_sync"}) {
    for (const bool to_server : {false, true}) {
      const TemporaryFolder folder;
      const HostLists lists(1, 2);
      Process server(lists.flags("ps", 0)), second(kEndlessRun + sync + lists.flags("worker", 1));
      Process first(kEndlessRun + sync + lists.flags("worker", 0) + "--train_dir=" + folder.path().string());
      second.await_output(kUnderWay);
      (to_server ? server : second).send(SIGTERM);
      EXPECT_EQ(second.finish().status, 143);
      EXPECT_THAT(first.finish().err, HasSubstr("interrupted, and saved at step"));
      EXPECT_EQ(server.finish().status, to_server ? 143 : 0);
    }
  }
}

TEST(Clusters, BadDataInOneWorkerIsSavedFromAndNamedByAll) {
  const TemporaryFolder folder;
  for (const char* copy : {"0", "1"}) std::filesystem::copy(fixture("tfrecords/clean"), folder / copy);
  const HostLists lists(1, 2);
  const auto worker = [&](int index) {
    return fmt::format("{} {} --data_dir={}/{} --train_dir={}/run", kEndlessRun, lists.flags("worker", index),
                       folder.path().string(), index, folder.path().string());
  };
  Process server(lists.flags("ps", 0)), first(worker(0)), second(worker(1));
  second.await_output(kUnderWay);
  for (const auto& shard : std::filesystem::directory_iterator(folder / "1")) std::filesystem::resize_file(shard, 0);
  for (Process* process : {&first, &second, &server}) expect_failure(process->finish(), (folder / "1").string());
  EXPECT_TRUE(std::filesystem::exists(folder / "run/checkpoint"));
}

TEST(Clusters, TlsAdmitsOnlyWhatTheAuthoritySigned) {
  const TemporaryFolder folder;
  const auto identity = [&](const std::string& name) {
    const std::string stem = (folder / name).string();
    shell(fmt::format("'" OPENSSL "' req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test "
                      "-addext subjectAltName=IP:127.0.0.1 -keyout {0}.key -out {0}.pem",
                      stem));
    return fmt::format(" --tls_certificate={0}.pem --tls_key={0}.key --tls_authority={1}/ours.pem ", stem,
                       folder.path().string());
  };
  const std::string ours = identity("ours"), flags = kSmallRun + "--num_batches=1";
  const HostLists lists(1, 1);
  Process server(ours + lists.flags("ps", 0));
  for (const std::string& theirs : {identity("theirs"), std::string()})
    expect_failure(Process(flags + theirs + lists.flags("worker", 0) + "--peer_timeout_secs=2").finish(),
                   "has not joined");
  EXPECT_THAT(Process(flags + ours + lists.flags("worker", 0)).finish().out, HasSubstr("gRPC with TLS"));
  EXPECT_EQ(server.finish().status, 0);
}

}  // namespace
}  // namespace cnnbench
