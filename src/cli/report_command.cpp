#include "cli/accept_command.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "report/read/inputs.h"
#include "report/report.h"

namespace cnnbench {

void report_command(Arguments arguments) {
  std::vector<std::string> inputs;
  const Flags flags = parse_flags(arguments, &inputs);
  if (inputs.empty() || !flags.is_changed("out"))
    throw UserError("usage: cnnbench report INPUT... --out=FILE.html. Each is a record, a log, a trace or a folder.");
  const std::string path = flags.text("out");
  if (inputs.size() == 1 && AcceptanceFolder(inputs[0]).is_begun()) {
    flags.allow_only("report", {"out", "baseline", "fail_below"});
    return judge_acceptance(inputs[0], flags, path);
  }
  flags.allow_only("report", {"out"});
  write_page(path, make_report(read_inputs(inputs)).page);
  print_out(fmt::format("Wrote {}\n", path));
}

}  // namespace cnnbench
