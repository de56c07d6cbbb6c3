#include "support/process.h"

#include <cstdlib>

#include <sys/wait.h>

#include "base/file.h"
#include "support/files.h"

namespace cnnbench {

Outcome shell(const std::string& command) {
  const TemporaryFolder folder;
  const std::string redirected = fmt::format("export CUDA_VISIBLE_DEVICES=; ({}) >'{}' 2>'{}'", command,
                                             (folder / "out").string(), (folder / "err").string());
  const int status =
      std::system(redirected.c_str());  // NOLINT(bugprone-command-processor): users' scripts are the test.
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_file(folder / "out"), read_file(folder / "err")};
}

Outcome run_program(const std::string& arguments) { return shell("'" PROGRAM "' " + arguments); }

nlohmann::json record_of(const std::string& arguments) {
  const TemporaryFolder folder;
  const Outcome outcome = run_program(fmt::format("{} --result_file='{}'", arguments, (folder / "run.json").string()));
  if (outcome.status != 0) throw std::runtime_error(arguments + " failed: " + outcome.err);
  return nlohmann::json::parse(read_file(folder / "run.json"));
}

}  // namespace cnnbench
