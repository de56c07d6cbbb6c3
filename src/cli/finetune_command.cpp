#include "base/text.h"
#include "cli/commands.h"
#include "cli/configure.h"
#include "cli/configure_job.h"
#include "cli/paths.h"
#include "cli/recipe.h"
#include "run/run.h"

namespace cnnbench {
namespace {

void log_next_commands(const Flags& flags, bool can_evaluate) {
  using Words = std::vector<std::string>;
  const std::string train_dir = "--train_dir=" + flags.text("train_dir");
  Words evaluate{"cnnbench", "--eval", train_dir};
  for (const char* name :
       {"data_dir", "train_labels", "validation_labels", "label_column", "image_feature", "label_feature"}) {
    if (flags.is_changed(name)) evaluate.push_back(fmt::format("--{}={}", name, flags.text(name)));
  }
  evaluate.emplace_back("--result_file=scores.json");
  log_line("\nTo label new pictures:\n  " + shell_line(Words{"cnnbench", "classify", "FOLDER", train_dir}));
  if (can_evaluate)
    log_line("To see the mistakes:\n  " + shell_line(evaluate) + "\n  cnnbench report scores.json --out=scores.html");
  log_line("To use the model elsewhere:\n  " + shell_line(Words{"cnnbench", "export", train_dir, "--out=model.onnx"}));
}

}  // namespace

void finetune_command(Arguments arguments) {
  Flags flags = parse_job_flags(arguments);
  if (!flags.is_changed("data_dir") || !flags.is_changed("train_dir")) {
    throw UserError(
        "usage: cnnbench finetune --data_dir=FOLDER --train_dir=FOLDER. --data_dir holds a folder of pictures for each "
        "class, and the result is saved in --train_dir.");
  }
  for (const char* name : {"eval", "forward_only", "job_name"}) {
    if (flags.is_changed(name))
      throw UserError("'cnnbench finetune' takes no --{}. To use that flag, run cnnbench without 'finetune'.", name);
  }
  notice_empty_paths(flags);

  Recipe recipe(flags);
  recipe.choose_weights(flags);
  Config config = configure(flags, [&](Flags& known) { recipe.choose_the_rest(known); });
  config.arguments = recipe.words();
  config.arguments.insert(config.arguments.end(), arguments.begin(), arguments.end());
  if (const auto notice = idle_flags_notice(flags)) print_notice(*notice);
  log_field("Recipe", shell_line(recipe.words()));
  if (!run(config)) throw FaultFound();
  if (!config.dry_run) log_next_commands(flags, config.evaluates());
}

}  // namespace cnnbench
