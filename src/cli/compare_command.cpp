#include <algorithm>

#include "accept/judge/setups.h"
#include "cli/commands.h"
#include "cli/verdict_files.h"
#include "report/read/inputs.h"
#include "report/report.h"

namespace cnnbench {

void compare_command(Arguments arguments) {
  std::vector<std::string> sides;
  const Flags flags = parse_flags(arguments, &sides);
  flags.allow_only_those_of("compare");
  if (sides.size() != 2)
    throw UserError("usage: cnnbench compare A B. Each of A and B is a record, a log, a trace or a folder of them.");
  const auto is_acceptance = [](const std::string& side) { return AcceptanceFolder(side).is_begun(); };
  const auto read_side = [&, by_device = std::ranges::all_of(sides, is_acceptance)](const std::string& side) {
    return by_device ? setups_of(AcceptanceFolder(side)) : read_inputs({&side, 1});
  };
  require_writable_verdict(flags);
  std::vector<Setup> a = read_side(sides[0]);
  const Report report = compare(std::move(a), read_side(sides[1]), flags.find<double>("fail_below"));
  if (flags.is_changed("out")) write_report(flags.text("out"), report);
  print_out(to_text(report.summary));
  conclude(report, flags);
}

}  // namespace cnnbench
