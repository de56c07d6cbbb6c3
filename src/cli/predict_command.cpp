#include "cli/commands.h"
#include "cli/quantities.h"
#include "report/figures.h"
#include "report/prediction.h"
#include "report/read/inputs.h"

namespace cnnbench {
namespace {

// The flags of the link are `prefix` and then link, bandwidth and latency.
Link link_of(const Flags& flags, const std::string& prefix, double usual_latency) {
  const Link measured =
      flags.is_changed(prefix + "link") ? read_link(flags.text(prefix + "link")) : Link{0, usual_latency};
  return {bytes_per_second_in(flags, prefix + "bandwidth").value_or(measured.bytes_per_second),
          seconds_in(flags, prefix + "latency", false).value_or(measured.latency_seconds)};
}

Links links_of(const Flags& flags) {
  const Links links{link_of(flags, "", 20e-6), static_cast<int>(flags.find<int64_t>("devices_per_host").value_or(1)),
                    link_of(flags, "local_", 5e-6)};
  if (links.devices_per_host > 1 && links.within_host.bytes_per_second == 0)
    throw UserError("--devices_per_host needs the link within a host. Give --local_bandwidth or --local_link.");
  for (const char* name : {"local_link", "local_bandwidth", "local_latency"}) {
    if (flags.is_changed(name) && links.devices_per_host == 1)
      throw UserError("--{} is for the devices within a host, so give --devices_per_host too.", name);
  }
  return links;
}

}  // namespace

void predict_command(Arguments arguments) {
  std::vector<std::string> inputs;
  const Flags flags = parse_flags(arguments, &inputs);
  flags.allow_only_those_of("predict");
  if (inputs.size() != 1 || (!flags.is_changed("link") && !flags.is_changed("bandwidth")))
    throw UserError("usage: cnnbench predict RECORD --bandwidth=25Gbit [--latency=20us], or with --link=FILE.");
  const Links links = links_of(flags);

  const std::vector<Setup> setups = read_inputs(inputs);
  if (setups.size() > 1) throw UserError("{} holds {} set-ups. Give the record of one.", inputs[0], setups.size());
  const Setup& setup = setups[0];
  if (setup.runs.empty() || typical_run(setup).buckets.empty() || typical_run(setup).steps.empty())
    throw UserError("{} does not tell when gradients are ready. Give the --result_file of a training run.", inputs[0]);
  const LoneStep step = lone_step_of(typical_run(setup), setup.devices());
  const Document page{"cnnbench prediction", {prediction_section(step, links)}};
  if (flags.is_changed("out"))
    write_report(flags.text("out"), {"predict", page, page, {prediction_table(step, links)}, {}, false});
  print_out(to_text(page));
}

}  // namespace cnnbench
