#include <absl/strings/str_replace.h>

#include "base/file.h"
#include "comm/cluster/server.h"
#include "support/jobs.h"

// Host lists whose names resolve late, or not to the address that a server can listen on.
namespace cnnbench {
namespace {

class Addresses : public testing::Test {
 protected:
  // gRPC's own resolver would not ask the made-up one.
  Process& start(const std::string& flags) {
    const auto variables = fmt::format("LD_PRELOAD='{}' MADE_UP_NAMES='{}' GRPC_DNS_RESOLVER=native", RESOLVER,
                                       (folder / "names").string());
    return processes.emplace_back(
        "--model=lenet --image_size=8 --batch_size=2 --kernels=library --num_batches=1 --peer_timeout_secs=60 " + flags,
        variables);
  }
  std::string named(std::string_view role) const {
    return absl::StrReplaceAll(lists.flags(role, 0), {{"127.0.0.1", "pod.test"}});
  }

  TemporaryFolder folder;
  HostLists lists{1, 1};
  std::deque<Process> processes;
};

TEST_F(Addresses, ANameThatResolvesLateIsWaitedFor) {
  Process &server = start(named("ps")), &worker = start(named("worker"));
  server.await_error("does not resolve yet");
  write_file(folder / "names", "pod.test 127.0.0.1");
  EXPECT_THAT(worker.finish().out, HasSubstr("total images/sec"));
  EXPECT_EQ(server.finish().status, 0);
}

TEST_F(Addresses, ANameThatNeverResolvesEndsTheServerAtTheTimeout) {
  const Outcome outcome = start(named("ps") + "--peer_timeout_secs=1").finish();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, testing::ContainsRegex("error: cannot listen on pod.test.*does not resolve"));
}

// 192.0.2.1 is reserved for documentation, and no process here calls it.
TEST_F(Addresses, OneThatIsNotThisHostsNamesTheFlagThatHelps) {
  const std::string behind_nat = "--ps_hosts=" + absl::StrReplaceAll(lists.servers[0], {{"127.0.0.1", "192.0.2.1"}});
  EXPECT_THAT(start(lists.flags("ps", 0) + behind_nat).finish().err, HasSubstr("--listen_address="));
  Process& server = start(lists.flags("ps", 0) + behind_nat + " --listen_address=127.0.0.1");
  EXPECT_EQ(start(lists.flags("worker", 0)).finish().status, 0);
  EXPECT_EQ(server.finish().status, 0);
}

TEST_F(Addresses, AServerTurnsAwayAnotherVersion) {
  const Cluster cluster{.workers = lists.workers, .parameter_servers = lists.servers};
  FailureState failure({600});
  const Server server(cluster, {{"the version", "0.0.1"}}, failure, false);
  const Outcome outcome = Process(lists.flags("worker", 0)).finish();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err,
              testing::ContainsRegex("the version is " CNNBENCH_VERSION " in worker 0.*, but 0.0.1 in ps 0"));
}

// As on Debian, where a host's own name is 127.0.1.1. The worker knows the server by another address.
TEST_F(Addresses, ANameThatIsLoopbackOnlyHereDoesNotHideTheServer) {
  write_file(folder / "names", "pod.test 127.0.1.1\nother.test 192.0.2.1");
  Process& server = start(named("ps") + "--worker_hosts=other.test:1");
  EXPECT_EQ(start(lists.flags("worker", 0)).finish().status, 0);
  EXPECT_THAT(server.finish().err, HasSubstr("listens on all addresses"));
}

}  // namespace
}  // namespace cnnbench
