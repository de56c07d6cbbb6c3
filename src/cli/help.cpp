#include "cli/help.h"

#include <set>
#include <utility>

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fmt/ranges.h>

#include "cli/command_table.h"
#include "cli/flags.h"
#include "models/model.h"

namespace cnnbench {
namespace {

using Kind = FlagType::Kind;

constexpr std::string_view kIntroduction =
    R"(cnnbench trains image classifiers and measures how fast. It takes tf_cnn_benchmarks' flags.

Examples:
  cnnbench --model=resnet50 --batch_size=8 --num_batches=20
      A short benchmark on synthetic data.
  cnnbench --model=resnet50_v1.5 --optimizer=momentum --data_dir=imagenet --result_file=run.json
      Train on TFRecords, and keep a record of the run.
  cnnbench finetune --data_dir=pets --train_dir=run
      Train a classifier on your own pictures, with a folder for each class.
  cnnbench --model=resnet152 --batch_size=64 --precision=bf16 --dry_run
      See what a run would need.
  cnnbench --model=mine.onnx --forward_only --batch_size=1 --precision=int8
      Time the inference of your own model, in int8.
)";

// Wraps `text` into lines that start at column `indent`. The first line begins with `lead`.
std::string wrap(std::string lead, std::string_view text, size_t indent) {
  constexpr size_t kWidth = 100;
  std::string done;
  std::string line = std::move(lead);
  if (!line.empty() && line.size() >= indent && !text.empty()) done = std::exchange(line, "") + "\n";
  for (const std::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    if (line.size() + 1 + word.size() > kWidth) done += std::exchange(line, "") + "\n";
    line.resize(std::max(line.empty() ? 0 : line.size() + 1, indent), ' ');
    line += word;
  }
  return done + line + "\n";
}

bool has_default(const Flag& flag) { return flag.default_text != nullptr && *flag.default_text != '\0'; }

std::string type_name(const FlagType& type) {
  if (type.kind == Kind::kChoice) return absl::StrReplaceAll(absl::StripSuffix(type.choices, "|"), {{"|", ", "}});
  constexpr const char* kNames[] = {"bool", "int", "float", "text", "choice", "list"};  // Indexed by Kind.
  return kNames[static_cast<int>(type.kind)];
}

// Shows how to write the flag. If it has a default, that is shown as the value.
std::string usage(const Flag& flag) {
  if (flag.type.kind == Kind::kBool) {
    return fmt::format("--{}{}", has_default(flag) && *flag.default_text == 't' ? "[no]" : "", flag.name);
  }
  const bool is_number = flag.type.kind == Kind::kInt || flag.type.kind == Kind::kFloat;
  return fmt::format("--{}={}", flag.name, has_default(flag) ? flag.default_text : is_number ? "N" : "...");
}

bool has_effect(const Flag& flag) { return flag.support == Support::kWorks || flag.support == Support::kOtherCommands; }

std::string meaning(const Flag& flag) {
  return flag.support == Support::kAlias ? fmt::format("The same as --{}.", flag.help) : std::string(flag.help);
}

std::string flag_lines(const Flag& flag, std::string_view own_help = "") {
  const std::string choices = flag.type.kind == Kind::kChoice ? "One of " + type_name(flag.type) + ". " : "";
  if (own_help.empty()) return wrap("  " + usage(flag), choices + meaning(flag), 32);
  Flag own = flag;  // The command may have another default, which its help then gives.
  own.default_text = nullptr;
  return wrap("  " + usage(own), choices + std::string(own_help), 32);
}

std::string command_help(const CommandGuide& guide) {
  std::string text = fmt::format("Usage: cnnbench {} {}\n\n{}", guide.name, guide.usage,
                                 wrap("", fmt::format("{} {}", guide.summary, guide.details), 0));
  if (!guide.examples.empty())
    text += fmt::format("\nExamples:\n  cnnbench {}\n", fmt::join(guide.examples, "\n  cnnbench "));
  if (!guide.flags.empty()) text += "\nFlags:\n";
  for (const auto& [name, help] : guide.flags) text += flag_lines(*find_flag(name), help);
  return guide.page.empty() ? text : fmt::format("{}\nThe manual has more in docs/{}.\n", text, guide.page);
}

}  // namespace

std::string help_text(bool full) {
  std::string text = fmt::format("{}\nCommands ('cnnbench COMMAND --help' explains each):\n", kIntroduction);
  for (const CommandGuide& guide : command_guides()) text += wrap(fmt::format("  {}", guide.name), guide.summary, 16);
  text +=
      "\nWithout a command, cnnbench makes one run with the flags below. --flagfile=FILE reads flags from a file,\n"
      "with one --name=value on each line. --version prints the version.\n";
  for (const FlagGroup& group : flag_groups()) {
    if (!full && group.flags[0].support != Support::kWorks) continue;
    text += fmt::format("\n{}:\n", group.title);
    for (const Flag& flag : group.flags) text += flag_lines(flag);
  }
  return text +
         (full ? "" : "\n--helpfull also lists the flags of tf_cnn_benchmarks that have no effect or are refused.\n");
}

std::string help_for(std::span<const std::string> words) {
  std::string all_of_first_word;  // 'data' has two commands.
  for (const CommandGuide& guide : command_guides()) {
    if (words.size() > 1 && guide.name == words[0] + " " + words[1]) return command_help(guide);
    if (!words.empty() && guide.name.substr(0, guide.name.find(' ')) == words[0])
      all_of_first_word += (all_of_first_word.empty() ? "" : "\n") + command_help(guide);
  }
  return all_of_first_word.empty() ? help_text(false) : all_of_first_word;
}

std::string completion_script(std::span<const std::string_view> commands) {
  std::string flags, values;
  for (const Flag& flag : all_flags()) {
    if (!has_effect(flag)) continue;
    flags += fmt::format(" --{}{}", flag.name, flag.type.kind == Kind::kBool ? "" : "=");
    if (flag.type.kind != Kind::kChoice) continue;
    values +=
        fmt::format("    --{}=*) words='{}' ;;\n", flag.name, absl::StrReplaceAll(flag.type.choices, {{"|", " "}}));
  }
  std::set<std::string_view> models;
  for (const Model& model : all_models()) models.insert(model.name);
  return fmt::format(R"sh([[ -z ${{ZSH_VERSION-}} ]] || {{ autoload -U +X bashcompinit && bashcompinit; }}
_cnnbench() {{
  local line=${{COMP_LINE:0:COMP_POINT}} words=
  local word=${{line##* }}
  case $word in
{}    --model=*) words='{}' ;;
    -*=*) ;;
    -*) words='--help --version{}' ;;
    *) ((COMP_CWORD > 1)) || words='{}' ;;
  esac
  COMPREPLY=($(compgen -W "$words" -- "${{word#*=}}"))
  [[ ${{COMPREPLY[*]}} != *= ]] || compopt -o nospace 2>/dev/null
  return 0
}}
complete -o default -F _cnnbench cnnbench
)sh",
                     values, fmt::join(models, " "), flags, fmt::join(commands, " "));
}

std::string flag_reference() {
  std::string text = R"(# Flags

`cnnbench flags` prints this page. [Differences from tf_cnn_benchmarks](differences.md) covers the flags that mean
something else here.

- A value follows `=` or is the next word. You may write one dash or two. If a flag is repeated, the last value counts.
- A boolean is `--name`, `--noname` or `--name=` with `true`, `t`, `1`, `false`, `f` or `0` in upper or lower case.
- `--flagfile=FILE` reads one `--name=value` from each line. It skips lines that start with `#` or `//`.
  Flag files may include each other, up to 64 deep. All of them together may have 4 MiB.
- A path that starts with `~` is in the home folder. An output that would replace an input is refused.
- A flag that has no effect is still checked. One notice on stderr names all such flags.
- A flag that is refused ends the run with status 1, unless it has its default value.
)";
  for (const FlagGroup& group : flag_groups()) {
    const bool explained = !group.flags[0].help.empty();
    text += fmt::format("\n## {}\n\n| Flag | Type | Default |{}\n|---|---|---|{}\n", group.title,
                        explained ? " Meaning |" : "", explained ? "---|" : "");
    for (const Flag& flag : group.flags) {
      text += fmt::format("| `--{}` | {} | {} |{}\n", flag.name, type_name(flag.type),
                          has_default(flag) ? fmt::format("`{}`", flag.default_text) : "",
                          explained ? " " + meaning(flag) + " |" : "");
    }
  }
  return text;
}

}  // namespace cnnbench
