#include <algorithm>
#include <cstdio>
#include <vector>

#include "base/lists.h"
#include "base/signals.h"
#include "base/text.h"
#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/help.h"

namespace cnnbench {
namespace {

struct Command {
  std::string_view name;
  void (*run)(Arguments);
};

void completion_command(Arguments arguments);

constexpr Command kCommands[] = {
    {"launch", launch_command},
    {"suite", suite_command},
    {"compare", compare_command},
    {"report", report_command},
    {"accept", accept_command},
    {"predict", predict_command},
    {"allreduce", allreduce_command},
    {"data", data_command},
    {"models", models_command},
    {"info", info_command},
    {"check", check_command},
    {"classify", classify_command},
    {"export", export_command},
    {"quantize", quantize_command},
    {"flags", [](Arguments) { print_out(flag_reference()); }},
    {"finetune", finetune_command},
    {"completion", completion_command},
    {"help", [](Arguments topic) { print_out(help_for(topic)); }},
};

void completion_command(Arguments /*arguments*/) { print_out(completion_script(vector_of(kCommands, &Command::name))); }

void dispatch(Arguments arguments) {
  const auto has = [&](std::string_view flag) {
    return std::ranges::any_of(arguments,
                               [&](std::string_view word) { return word == flag || word == flag.substr(1); });
  };
  if (has("--helpfull")) return print_out(help_text(true));
  if (has("--help") || has("--helpshort") || has("--h")) return print_out(help_for(arguments));
  if (has("--version")) return print_out("cnnbench " CNNBENCH_VERSION "\n");
  if (arguments.empty() || arguments[0].starts_with('-')) return run_command(arguments);

  const Command* command = std::ranges::find(kCommands, arguments[0], &Command::name);
  if (command != std::end(kCommands)) return command->run(arguments.subspan(1));
  throw UserError("there is no command '{}'.{} 'cnnbench --help' lists them.", arguments[0],
                  did_you_mean(arguments[0], vector_of(kCommands, &Command::name)));
}

}  // namespace
}  // namespace cnnbench

int main(int argc, char** argv) {
  using namespace cnnbench;
  set_up_signals();
  try {
    remember_command_line({argv + 1, argv + argc});
    dispatch(std::vector<std::string>(argv + 1, argv + argc));
    return has_output_failed() ? 1 : 0;
  } catch (const Interrupted& interrupted) {
    return 128 + interrupted.signal;
  } catch (const FaultFound&) {
    return 3;
  } catch (const FlagSyntaxError& error) {
    std::fprintf(stderr, "FATAL Flags parsing error: %s\n", error.what());
  } catch (const std::exception&) {
    print_error(describe_current_exception());
  }
  return 1;
}
