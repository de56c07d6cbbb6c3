#include "base/spin_governor.h"

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <map>
#include <vector>

#include <omp.h>

#include "base/parallel.h"
#include "base/sleep.h"
#include "base/stopwatch.h"

namespace cnnbench {
namespace {

// The cores count as crowded when a thread waits for one for more than kCrowded of its time, and as free again below
// kFree.
constexpr double kCrowded = 0.3, kFree = 0.1;
constexpr double kWatchSeconds = 0.05, kHoldSeconds = 0.25;

// OpenMP counts its cores when the program is loaded, before any thread is bound.
const int kCoresAtLoad = omp_get_num_procs();

double thread_cpu_seconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

// Returns how long each thread of the process has waited for a core. The map is empty if the system does not report it.
std::map<std::filesystem::path, double> seconds_waited() {
  std::map<std::filesystem::path, double> seconds;
  std::error_code unknown;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task", unknown)) {
    double running = 0, waiting = 0;
    if (std::ifstream(thread.path() / "schedstat") >> running >> waiting) seconds[thread.path()] = waiting * 1e-9;
  }
  return seconds;
}

// Sleeps, and returns the largest share of that time for which a thread waited.
double watch_waiting(const std::stop_token& stop, double seconds) {
  constexpr int kSleepPerLook = 400;  // Inspecting many threads takes a core away from one of them.
  const double looking = thread_cpu_seconds();
  const auto before = seconds_waited();
  const Stopwatch stopwatch;
  if (!sleep_unless_stopped(stop, std::max(seconds, kSleepPerLook * (thread_cpu_seconds() - looking)))) return 0;
  double longest = 0;
  for (const auto& [thread, waited] : seconds_waited()) {
    if (before.contains(thread)) longest = std::max(longest, waited - before.at(thread));
  }
  return longest / stopwatch.seconds();
}

// GNU OpenMP has no call that changes how long it spins, but it spins only briefly while it has more threads than
// cores. So this thread keeps an idle pool to switch brief spinning on, and exits to switch it off.
void spin_briefly_until_free(const std::stop_token& stop, int idle_threads) {
  std::vector<std::jthread> trial(idle_threads);  // This throws in cases where OpenMP would end the process.
  for (std::jthread& thread : trial) thread = std::jthread(sleep_unless_stopped, 60);
  trial.clear();
  const std::jthread keeper([&] {
    set_thread_count(idle_threads);
    while (watch_waiting(stop, kHoldSeconds) > kFree) continue;
  });
}

}  // namespace

SpinGovernor::SpinGovernor() {
  const int threads = thread_count();
  if (threads == 1 || threads > kCoresAtLoad) return;
  if (std::getenv("OMP_WAIT_POLICY") != nullptr || std::getenv("GOMP_SPINCOUNT") != nullptr) return;
  watcher_ = std::jthread([idle_threads = kCoresAtLoad - threads + 2](const std::stop_token& stop) {
    try {
      while (!stop.stop_requested()) {
        if (watch_waiting(stop, kWatchSeconds) > kCrowded) spin_briefly_until_free(stop, idle_threads);
      }
    } catch (const std::system_error&) {
      return;  // The number of threads is limited, so the run continues unchanged.
    }
  });
}

}  // namespace cnnbench
