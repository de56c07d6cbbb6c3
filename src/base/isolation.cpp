#include "base/isolation.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <vector>

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/error.h"

namespace cnnbench {
namespace {

// Writes one line for each job: '+' and its text, or '-' and its error. It stops after an error.
[[noreturn]] void serve_jobs(int pipe, int64_t first, int64_t count, int seconds,
                             absl::FunctionRef<std::string(int64_t)> job) {
  for (int64_t index = first; index < count; ++index) {
    alarm(seconds);
    std::string line;
    try {
      line = "+" + job(index);
    } catch (const std::exception& error) {
      line = std::string("-") + error.what();
    }
    std::ranges::replace(line, '\n', ' ');
    dprintf(pipe, "%s\n", line.c_str());
    if (line[0] == '-') break;
  }
  _exit(0);
}

std::string cause_of_death(int status, int seconds) {
  const bool is_late = WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM;
  return is_late ? fmt::format("it did not end within {} s", seconds) : describe_end(status);
}

}  // namespace

void run_isolated(int64_t count, int seconds, absl::FunctionRef<std::string(int64_t)> job,
                  absl::FunctionRef<void(int64_t, const JobResult&)> on_result) {
  for (int64_t done = 0; done < count;) {
    std::array<int, 2> ends{};
    const pid_t child = fork_child(SIGKILL, ends.data());
    if (child == 0) serve_jobs(ends[1], done, count, seconds, job);
    close(ends[1]);

    bool has_said_why = false;
    std::string line;
    // The alarm does not kill a child that is stopped or stuck in a driver.
    pollfd readable{.fd = ends[0], .events = POLLIN};
    const timespec patience{.tv_sec = seconds + 1};
    bool is_stuck = false;
    for (char letter = 0;;) {
      is_stuck = TEMP_FAILURE_RETRY(ppoll(&readable, 1, &patience, nullptr)) == 0;
      if (is_stuck || read(ends[0], &letter, 1) != 1) break;
      line += letter;
      if (letter != '\n') continue;
      has_said_why = line[0] == '-';
      on_result(done++, {!has_said_why, line.substr(1, line.size() - 2)});
      line.clear();
    }
    close(ends[0]);
    int status = SIGALRM;
    is_stuck ? kill(child, SIGKILL) : waitpid(child, &status, 0);
    if (!has_said_why && done < count) on_result(done++, {false, cause_of_death(status, seconds)});
  }
}

JobResult run_isolated(int seconds, absl::FunctionRef<std::string()> job) {
  JobResult only{};
  run_isolated(1, seconds, [&](int64_t) { return job(); }, [&](int64_t, const JobResult& result) { only = result; });
  return only;
}

void run_side_by_side(int count, absl::FunctionRef<void(int)> job) {
  std::vector<pid_t> children;
  for (int index = 0; index < count; ++index) {
    if (children.emplace_back(fork_child(SIGKILL)) > 0) continue;
    try {
      job(index);
    } catch (const std::exception&) {
      exit_with_error(describe_current_exception());
    }
    _exit(0);
  }
  for (const pid_t child : children) waitpid(child, nullptr, 0);
}

}  // namespace cnnbench
