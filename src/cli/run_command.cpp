#include "cli/checkpoint_flags.h"
#include "cli/commands.h"
#include "cli/configure.h"
#include "cli/configure_job.h"
#include "cli/paths.h"
#include "quantizer/quantizer.h"
#include "run/replicas.h"
#include "run/run.h"

namespace cnnbench {

void run_command(Arguments arguments) {
  const Flags flags = parse_job_flags(arguments);
  const std::string role = flags.text("job_name");
  if ((role == "ps" || role == "controller") && !flags.get<bool>("dry_run"))
    return serve_or_follow(configure_job(flags), flags.get<bool>("keep_serving"),
                           flags.get<bool>("serve_until_finished"));

  notice_empty_paths(flags);
  Config config = configure(flags);
  // Of several processes, only the first need see the checkpoints.
  const bool polls = config.evaluation.repeat_seconds > 0 && !config.saving.train_dir.empty() && !config.dry_run;
  if (polls && config.job.processes() == 1 && wait_for_first_checkpoint(config)) config = configure(flags);
  if (config.precision == kInt8 && !(config.model->file && config.model->file->is_quantized))
    config = with_int8_model(std::move(config));
  config.arguments.assign(arguments.begin(), arguments.end());
  if (const auto notice = idle_flags_notice(flags)) print_notice(*notice);
  if (config.job.cluster && config.logs_global_rate)
    log_line(fmt::format("Starting worker {}", config.job.cluster->index));
  if (!run(config)) throw FaultFound();
}

}  // namespace cnnbench
