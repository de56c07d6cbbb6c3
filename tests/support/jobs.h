#pragma once

#include <deque>

#include <sys/types.h>

#include "support/files.h"
#include "support/host_lists.h"
#include "support/process.h"

namespace cnnbench {

// The real program in the background. It is killed if it outlives this.
class Process {
 public:
  // Both go through the shell. `prefix` may be variables or a launcher.
  explicit Process(const std::string& arguments, const std::string& prefix = "");
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t id() const { return id_; }
  void send(int signal) const;
  // Both throw if it ends without printing that.
  void await_output(std::string_view text) { await("out", text); }
  void await_error(std::string_view text) { await("err", text); }
  bool is_running();
  Outcome finish();

 private:
  void await(const char* stream, std::string_view text);

  TemporaryFolder folder_;
  pid_t id_;
  std::optional<int> status_;
};

// Starts the workers before the servers, and gives worker 0's outcome. Throws unless all succeed.
Outcome run_cluster(int servers, int workers, const std::string& flags);
// The same through `cnnbench launch`.
Outcome run_ranks(int ranks, const std::string& flags);

// Between the tensors of two checkpoints, leaving out the moving statistics.
double largest_difference(const std::filesystem::path& first, const std::filesystem::path& second);

}  // namespace cnnbench
