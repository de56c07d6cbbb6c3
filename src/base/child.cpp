#include "base/child.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>

#include <absl/strings/ascii.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/lists.h"
#include "base/signals.h"

namespace cnnbench {
namespace {

[[noreturn]] void become_child(std::vector<std::string> words, int output) {
  const auto program = std::ranges::find_if_not(words, is_assignment);
  for (std::string& assignment : std::span(words.begin(), program)) putenv(assignment.data());
  exec_program({program, words.end()}, output, output);
  exit_with_error(fmt::format("cannot run {}: {}.", *program, std::strerror(errno)));
}

}  // namespace

int fork_child(int death_signal, int* pipe_ends) {
  std::fflush(nullptr);
  const pid_t child = pipe_ends == nullptr || pipe2(pipe_ends, O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) throw UserError("cannot start a process: {}.", std::strerror(errno));
  if (child == 0) prctl(PR_SET_PDEATHSIG, death_signal);
  return child;
}

void exec_program(std::span<std::string> words, int out, int err) {
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  dup2(out, STDOUT_FILENO);
  dup2(err, STDERR_FILENO);
  std::vector<char*> argv = vector_of(words, [](std::string& word) { return word.data(); });
  argv.push_back(nullptr);
  execvp(argv[0], argv.data());
}

bool is_assignment(std::string_view word) {
  const auto end =
      std::ranges::find_if(word, [](char letter) { return !absl::ascii_isalnum(letter) && letter != '_'; });
  return end != word.begin() && end != word.end() && *end == '=';
}

std::string describe_end(int status) {
  return WIFSIGNALED(status) ? fmt::format("it crashed ({})", strsignal(WTERMSIG(status)))
                             : fmt::format("it exited with status {}", WEXITSTATUS(status));
}

std::string own_executable() { return std::filesystem::read_symlink("/proc/self/exe"); }

ChildOutcome run_child(std::span<const std::string> words) {
  std::array<int, 2> ends{};
  const pid_t child = fork_child(SIGTERM, ends.data());
  if (child == 0) become_child({words.begin(), words.end()}, ends[1]);
  close(ends[1]);

  ChildOutcome outcome;
  std::array<char, 4096> buffer{};
  for (bool is_told = false;;) {
    if (pending_signal() != 0 && !std::exchange(is_told, true)) kill(child, SIGTERM);
    pollfd readable{.fd = ends[0], .events = POLLIN};
    if (poll(&readable, 1, 1000) <= 0) continue;
    const ssize_t count = read(ends[0], buffer.data(), buffer.size());
    if (count <= 0) break;
    outcome.output.append(buffer.data(), count);
  }
  close(ends[0]);
  int status = 0;
  waitpid(child, &status, 0);
  if (status != 0) outcome.failure = describe_end(status);
  return outcome;
}

}  // namespace cnnbench
