#include "comm/watchdog.h"

#include <future>

#include "support/files.h"

namespace cnnbench {
namespace {

TEST(Watchdog, NamesOnlyThePeerThatIsSilentWhileOtherThreadsReport) {
  std::promise<std::string> fault;
  Watchdog watchdog({2}, {"talker", "leaver", "sleeper"}, [&](const std::string& cause) { fault.set_value(cause); });
  const std::jthread talker([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(1))) watchdog.heard(0);
  });
  const std::jthread leaver([&] { watchdog.dismiss(1); });
  watchdog.note_failed_call(2, "no route");
  EXPECT_THAT(fault.get_future().get(), testing::AllOf(testing::StartsWith("sleeper"), HasSubstr("no route")));
}

}  // namespace
}  // namespace cnnbench
