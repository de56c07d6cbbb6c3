#include "cli/commands.h"
#include "cli/quantities.h"
#include "report/figures.h"
#include "report/prediction.h"
#include "report/read/inputs.h"

namespace cnnbench {

void predict_command(Arguments arguments) {
  std::vector<std::string> inputs;
  const Flags flags = parse_flags(arguments, &inputs);
  flags.allow_only("predict", {"bandwidth", "latency", "link", "out"});
  if (inputs.size() != 1 || (!flags.is_changed("link") && !flags.is_changed("bandwidth")))
    throw UserError("usage: cnnbench predict RECORD --bandwidth=25Gbit [--latency=20us], or with --link=FILE.");
  constexpr double kUsualLatency = 20e-6;
  Link link = flags.is_changed("link") ? read_link(flags.text("link")) : Link{0, kUsualLatency};
  link = {bytes_per_second_in(flags, "bandwidth").value_or(link.bytes_per_second),
          seconds_in(flags, "latency", false).value_or(link.latency_seconds)};

  const std::vector<Setup> setups = read_inputs(inputs);
  if (setups.size() > 1) throw UserError("{} holds {} set-ups. Give the record of one.", inputs[0], setups.size());
  const Setup& setup = setups[0];
  if (setup.runs.empty() || typical_run(setup).buckets.empty() || typical_run(setup).steps.empty())
    throw UserError("{} does not tell when gradients are ready. Give the --result_file of a run that trains.",
                    inputs[0]);
  const Document page{"cnnbench prediction",
                      {prediction_section(lone_step_of(typical_run(setup), setup.devices()), link)}};
  if (flags.is_changed("out")) write_page(flags.text("out"), page);
  print_out(to_text(page));
}

}  // namespace cnnbench
