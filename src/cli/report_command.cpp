#include "cli/accept_command.h"
#include "cli/commands.h"
#include "cli/verdict_files.h"
#include "report/read/inputs.h"
#include "report/report.h"

namespace cnnbench {

void report_command(Arguments arguments) {
  std::vector<std::string> inputs;
  const Flags flags = parse_flags(arguments, &inputs);
  flags.allow_only_those_of("report");
  if (inputs.empty() || !flags.is_changed("out")) {
    throw UserError(
        "usage: cnnbench report INPUT... --out=FILE.html. Each input is a record, a log, a trace or a folder.");
  }
  const std::string path = flags.text("out");
  if (inputs.size() == 1 && AcceptanceFolder(inputs[0]).is_begun()) {
    require_writable_verdict(flags);
    return conclude(judge_acceptance(inputs[0], flags, path), flags);
  }
  for (const std::string& name : flags.given) {
    if (name != "out") throw UserError("'cnnbench report' takes --{} only for a folder of 'cnnbench accept'.", name);
  }
  write_report(path, make_report(read_inputs(inputs)));
  print_out(fmt::format("Wrote {}\n", path));
}

}  // namespace cnnbench
