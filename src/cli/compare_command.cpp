#include <algorithm>

#include "accept/judge/setups.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "report/read/inputs.h"
#include "report/report.h"

namespace cnnbench {

void compare_command(Arguments arguments) {
  std::vector<std::string> sides;
  const Flags flags = parse_flags(arguments, &sides);
  flags.allow_only("compare", {"fail_below", "out"});
  if (sides.size() != 2)
    throw UserError(
        "usage: cnnbench compare A B. Each is a record, a log, a trace, or a folder, which may hold repeats.");
  const auto is_acceptance = [](const std::string& side) { return AcceptanceFolder(side).is_begun(); };
  const auto read_side = [&, by_device = std::ranges::all_of(sides, is_acceptance)](const std::string& side) {
    return by_device ? setups_of(AcceptanceFolder(side)) : read_inputs({&side, 1});
  };
  std::vector<Setup> a = read_side(sides[0]);
  const Comparison comparison(std::move(a), read_side(sides[1]));
  const std::optional<double> limit = flags.find<double>("fail_below");
  const std::vector<std::string> failures = limit ? comparison.failures_below(*limit) : std::vector<std::string>();

  if (flags.is_changed("out")) write_page(flags.text("out"), comparison.page());
  Document summary = comparison.summary();
  if (limit) {
    Section& gate = summary.sections.emplace_back(Section{"Gate"});
    for (const std::string& failure : failures) gate.add(Paragraph{"Regression: " + failure});
    if (failures.empty())
      gate.add(Paragraph{fmt::format("Passed: no speed-up is below {} by more than noise explains.", *limit)});
  }
  print_out(to_text(summary));
  if (!failures.empty()) throw FaultFound();
}

}  // namespace cnnbench
