#include "cli/commands.h"
#include "cli/configure.h"
#include "train/run.h"

namespace cnnbench {

void run_command(Arguments arguments) {
  const Flags flags = parse_flags(arguments);
  Config config = configure(flags);
  if (const auto notice = idle_flags_notice(flags)) print_notice(*notice);
  run(std::move(config));
}

}  // namespace cnnbench
