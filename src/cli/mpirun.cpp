#include "cli/mpirun.h"

#include <array>
#include <cstring>
#include <optional>

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/error.h"
#include "base/signals.h"
#include "base/stopwatch.h"

namespace cnnbench {
namespace {

using Pipe = std::array<int, 2>;

// Executes mpirun in its own Unix session, so that it gets neither Ctrl-C nor a scheduler's signal to the job's
// session.
[[noreturn]] void become_mpirun(std::vector<std::string>& words, const Pipe& out, const Pipe& err) {
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  exec_program(words, out[1], err[1]);
  exit_with_error(
      fmt::format("launch needs Open MPI's mpirun, and cannot run {}: {}.", words[0], std::strerror(errno)));
}

// Waits briefly for output and forwards it. Returns true if there was any.
bool pass_on(const Pipe& out, const Pipe& err, int milliseconds) {
  std::array streams{pollfd{.fd = err[0], .events = POLLIN}, pollfd{.fd = out[0], .events = POLLIN}};
  if (poll(streams.data(), streams.size(), milliseconds) <= 0) return false;
  std::string piece(1 << 16, '\0');
  for (const pollfd& stream : streams) {
    const ssize_t count = stream.revents == 0 ? 0 : read(stream.fd, piece.data(), piece.size());
    if (count <= 0) continue;
    if (stream.fd == out[0]) {
      print_out(std::string_view(piece).substr(0, count));
    } else {
      std::fwrite(piece.data(), 1, count, stderr);
    }
  }
  return true;
}

}  // namespace

int run_mpirun(std::vector<std::string> words) {
  defer_signals();
  Pipe out{}, err{};
  const pid_t mpirun = pipe2(out.data(), O_CLOEXEC) == 0 && pipe2(err.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (mpirun < 0) throw UserError("launch cannot start a process: {}.", std::strerror(errno));
  if (mpirun == 0) become_mpirun(words, out, err);

  int status = 0, heeded = 0;
  std::optional<Stopwatch> since_request;
  while (waitpid(mpirun, &status, WNOHANG) == 0) {
    pass_on(out, err, 50);
    const bool is_new = std::exchange(heeded, pending_signal_count()) < pending_signal_count();
    if (pending_signal() != 0 && !since_request) {
      kill(mpirun, SIGUSR1);
      since_request.emplace();
    } else if (is_new && since_request && since_request->seconds() > 0.5) {  // One request may arrive as two signals.
      kill(mpirun, SIGTERM);
    }
  }
  for (bool has_more = true; has_more;) has_more = pass_on(out, err, 0);
  for (const int end : {out[0], out[1], err[0], err[1]}) close(end);
  stop_deferring_signals();
  if (status != 0) throw_if_interrupted();
  return status;
}

}  // namespace cnnbench
