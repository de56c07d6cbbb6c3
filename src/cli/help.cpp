#include "cli/help.h"

#include <set>
#include <utility>

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fmt/ranges.h>

#include "cli/flag_table.h"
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

Commands:
  cnnbench FLAGS     One run. --flagfile=FILE reads flags from a file, one --name=value a line.
  cnnbench launch [-np N] [-H host:slots,...] [-x VARIABLE[=value]] FLAGS
                     The same as N ranks under mpirun. By default one for each GPU or NUMA node.
  cnnbench suite --out=FOLDER [--preset=quick|modern|tensorflow|paddle] [--repeats=5] FLAGS
                     Repeat runs for every combination of comma-separated values, and write a report.
                     Also --batch_size=max, --np=1,2,4 and --variant='VARIABLE=value'.
  cnnbench compare A B [--fail_below=0.97] [--out=FILE.html]
                     Is B really faster, and where? Each is a record, a folder, a log or a trace.
  cnnbench report INPUT... --out=FILE.html
                     One page of charts and tables from the same inputs.
  cnnbench accept --out=FOLDER [--duration=2h] [--baseline=FOLDER]
                     Test all devices and links at once, and name the slow or faulty. Also after
                     launch or srun. Status 3 on a fault.
  cnnbench predict RECORD --bandwidth=25Gbit [--latency=20us]
                     Predict the rate on 2 to 1,024 devices. Or give allreduce's result as --link.
  cnnbench allreduce Check and time sums over the replicas of a job, by size. Also after launch.
  cnnbench data verify FOLDER [--out=FILE.html]
                     Decode every example, and list all problems. Status 1 if a run would be refused.
  cnnbench data convert FOLDER NEW_FOLDER [--max_side=N]
                     Write shuffled TFRecords.
  cnnbench models    List the models.
  cnnbench info      This machine's devices, with their versions and measured ceilings.
  cnnbench check [--device=cpu|gpu|xpu] [--model=NAME] [--duration=2h]
                     Test every kernel and a step of every model on them. Status 3 on a fault.
  cnnbench finetune --data_dir=FOLDER --train_dir=FOLDER [--init_weights=hf://timm/NAME] [FLAGS]
                     Train pretrained weights on your classes. It chooses the flags that you leave
                     out, and prints them. The same command resumes. Also after launch.
  cnnbench classify PATH... --train_dir=FOLDER [--out=FILE.csv]
                     Name the class of each picture in these files and folders. Or give --init_weights.
  cnnbench export --train_dir=FOLDER --out=FILE.onnx [--precision=fp16]
                     Write the trained model as an ONNX file.
  cnnbench quantize --data_dir=FOLDER --out=FILE.onnx --train_dir=FOLDER [--max_accuracy_loss=0.003]
                     Write the model in int8, and compare its accuracy, size and speed with fp32.
                     Or give --init_weights, or --model=FILE.onnx.
  cnnbench flags     Print the reference of all flags, as Markdown.
  cnnbench completion
                     Print the script for bash or zsh: source <(cnnbench completion)
  cnnbench --version
)";

// Wraps `text` into lines that start at column `indent`. The first line begins with `lead`.
std::string wrap(std::string lead, std::string_view text, size_t indent) {
  constexpr size_t kWidth = 100;
  std::string done;
  std::string line = std::move(lead);
  if (line.size() >= indent && !text.empty()) done = std::exchange(line, "") + "\n";
  for (const std::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    if (line.size() + 1 + word.size() > kWidth) done += std::exchange(line, "") + "\n";
    line.resize(std::max(line.size() + 1, indent), ' ');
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

}  // namespace

std::string help_text(bool full) {
  std::string text(kIntroduction);
  for (const FlagGroup& group : flag_groups()) {
    if (!full && !has_effect(group.flags[0])) continue;
    text += fmt::format("\n{}:\n", group.title);
    for (const Flag& flag : group.flags) {
      const std::string choices = flag.type.kind == Kind::kChoice ? "One of " + type_name(flag.type) + ". " : "";
      text += wrap("  " + usage(flag), choices + meaning(flag), 32);
    }
  }
  return text + (full ? "" : "\n--helpfull adds tf_cnn_benchmarks' other flags: idle or refused.\n");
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

- A value follows `=` or is the next word. One dash does as well as two. The last of a repeated flag wins.
- A boolean is `--name`, `--noname` or `--name=` with `true`, `t`, `1`, `false`, `f` or `0` in any case.
- `--flagfile=FILE` reads one `--name=value` a line, skips lines that start with `#` or `//`, and may nest 64 deep.
  All flag files together may have 4 MiB.
- A path that starts with `~` is in the home folder. An output that would replace an input is refused.
- A flag of no effect is checked, and named in one notice on stderr.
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
