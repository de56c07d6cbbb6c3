#include "comm/cluster/server.h"

#include <future>

#include "comm/cluster/attendance.h"
#include "support/files.h"
#include "support/host_lists.h"

// The server and its workers in one process, so that a test can speak the protocol badly.
namespace cnnbench {
namespace {

constexpr Timeouts kLongTimeouts{600};

TEST(Server, RefusesBadCallsWithoutHarmToTheJob) {
  const HostLists lists(1, 1);
  const Cluster cluster{.workers = lists.workers, .parameter_servers = lists.servers, .token = "secret"};
  FailureState failure(kLongTimeouts);
  Server server(cluster, {}, failure, false);
  const Attendance worker(cluster, 0, 1, {}, failure);
  const auto stub = connect(cluster, 0);
  wire::Result result;
  const auto call = [&](auto method, uint64_t ticket, const std::string& data, const Cluster& as) {
    grpc::ClientContext context;
    add_token(as, context);
    wire::Piece piece;
    piece.set_ticket(ticket);
    piece.set_data(data);
    return std::invoke(method, *stub, &context, piece, &result).error_code();
  };
  using Stub = wire::Server::Stub;
  using enum grpc::StatusCode;
  const uint64_t ticket = worker.admission(0).ticket;
  for (const auto method : {&Stub::Sum, &Stub::Gather, &Stub::AddToTotal}) {
    EXPECT_EQ(call(method, ticket, "four", {}), UNAUTHENTICATED) << "no token";
    EXPECT_EQ(call(method, 0, "four", cluster), UNAUTHENTICATED);
    EXPECT_EQ(call(method, ticket + 1, "four", cluster), UNAUTHENTICATED);
    EXPECT_EQ(call(method, ticket, std::string(kMostMessageBytes + 4, 0), cluster), RESOURCE_EXHAUSTED);
    EXPECT_EQ(call(method, ticket, "four", cluster), OK);
    EXPECT_EQ(result.data(0), "four");
  }
  EXPECT_EQ(call(&Stub::Sum, ticket, "odd", cluster), INVALID_ARGUMENT);
  EXPECT_EQ(call(&Stub::AddToTotal, ticket, "too long", cluster), INVALID_ARGUMENT);

  for (const uint32_t peer : {0U, 1U, ~0U}) {
    grpc::ClientContext context;
    add_token(cluster, context);
    wire::Beat beat;
    beat.set_peer(peer);
    beat.set_failure("a lie");
    const auto stream = stub->Attend(&context);
    stream->Write(beat);
    EXPECT_FALSE(stream->Finish().ok());
  }
  EXPECT_EQ(failure.news(), "");
}

TEST(Server, ASlowStepIsNoFaultAndSumsOfAnySizeAreRight) {
  const HostLists lists(0, 3);
  const auto work = [&](int index) {
    const auto interconnect = join_cluster({.index = index, .workers = lists.workers}, {}, Timeouts{5});
    if (index == 1) std::this_thread::sleep_for(std::chrono::seconds(6));
    for (const size_t size : {0, 1, 2, 1000, 5'000'001}) {
      std::vector<float> values(size), expected(size);
      for (size_t i = 0; i < size; ++i) values[i] = i % 1000 + index, expected[i] = 3 * (i % 1000 + 1);
      interconnect->sum(values);
      EXPECT_TRUE(values == expected) << size;
    }
    interconnect->leave();
  };
  const std::jthread workers[] = {std::jthread(work, 0), std::jthread(work, 1), std::jthread(work, 2)};
}

}  // namespace
}  // namespace cnnbench
