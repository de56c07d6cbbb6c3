#include "cli/suite_plan.h"

#include <algorithm>
#include <set>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/ranges.h>
#include <wordexp.h>

#include "base/child.h"
#include "base/host.h"
#include "base/random.h"
#include "base/text.h"
#include "cli/suite_sweeps.h"

namespace cnnbench {
namespace {

constexpr size_t kMostCells = 10'000;
constexpr std::array kOwnFlags{"out", "preset", "repeats", "dry_run", "fail_below", "result_file", "junit_file"};

using Combination = std::map<std::string, std::string>;

struct Variant {
  std::string name;
  std::vector<std::string> variables;
  std::string program;  // Empty means this executable.
  std::vector<std::string> flags;
};

// Splits a line into words as a shell would, but runs no commands.
std::vector<std::string> shell_words(const std::string& line) {
  wordexp_t expanded{};
  if (wordexp(line.c_str(), &expanded, WRDE_NOCMD) != 0)
    throw UserError(
        "--variant={}: put quotes around special characters such as brackets and semicolons, and close each quote.",
        line);
  std::vector<std::string> words(expanded.we_wordv, expanded.we_wordv + expanded.we_wordc);
  wordfree(&expanded);
  return words;
}

Variant parse_variant(const std::string& text) {
  Variant variant{text};
  const size_t end = text.find_first_of(":=/");
  const bool is_named = end != std::string::npos && end > 0 && text[end] == ':';
  if (is_named) variant.name = text.substr(0, end);
  const std::vector<std::string> words = shell_words(is_named ? text.substr(end + 1) : text);
  if (words.empty()) throw UserError("--variant={} sets nothing. Give variables, a program or flags.", text);
  auto word = words.begin();
  for (; word != words.end() && is_assignment(*word); ++word) variant.variables.push_back(*word);
  if (word != words.end() && !word->starts_with('-')) variant.program = *word++;
  variant.flags = expand_flag_files({word, words.end()}).words;  // A changed flag file then gives a new cell.
  if (variant.program.empty()) parse_flags(variant.flags);
  return variant;
}

std::vector<std::string> values_of(const GivenFlag& given) {
  std::error_code no_such_path;
  const bool is_path =
      given.flag->type.kind == FlagType::Kind::kString && std::filesystem::exists(given.text, no_such_path);
  if (given.flag->type.has_commas || is_path) return {given.text};
  std::vector<std::string> values;
  for (const std::string_view value : absl::StrSplit(given.text, ',')) {
    if (value.empty() && !given.text.empty() && given.flag->name != "data_dir") continue;
    const std::string word = fmt::format("--{}={}", given.flag->name, absl::StripAsciiWhitespace(value));
    if (word != kLargestBatch) parse_flags({&word, 1});
    values.emplace_back(absl::StripAsciiWhitespace(value));
  }
  if (values.empty()) throw UserError("--{}={} has no value.", given.flag->name, given.text);
  return values;
}

void refuse_unsuited(const Sweep& given) {
  for (const char* name : {"trace_file", "logits_file", "job_name", "max_side"}) {
    if (given.contains(name))
      throw UserError("a suite takes no --{}. Each run's record goes into --out, and has the times of its ops.", name);
  }
  if (given.contains("train_dir") && !given.contains("eval") && !given.contains("forward_only"))
    throw UserError("a suite that trains takes no --train_dir, because each repeat would resume the one before.");
}

// The model varies slowest, and then the batch size. This is the order of the report.
std::vector<Combination> combinations_of(const Sweep& sweep) {
  std::vector<std::pair<std::string, std::vector<std::string>>> flags(sweep.begin(), sweep.end());
  for (const char* first : {"batch_size", "model"})
    std::ranges::stable_partition(flags, [&](const auto& flag) { return flag.first == first; });
  std::vector<Combination> combinations(1);
  for (const auto& [name, values] : flags) {
    if (combinations.size() * values.size() > kMostCells)
      throw UserError("a suite may have at most {} combinations.", kMostCells);
    for (const Combination& partial : std::exchange(combinations, {})) {
      for (const std::string& value : values) combinations.emplace_back(partial)[name] = value;
    }
  }
  return combinations;
}

std::vector<std::string> words_of(Combination flags, const Variant& variant) {
  std::vector<std::string> words = variant.variables;
  words.push_back(variant.program.empty() ? own_executable() : variant.program);
  if (flags.contains("np") || flags.contains("hosts")) words.emplace_back("launch");
  for (const auto& [name, option] : {std::pair("np", "-np"), std::pair<const char*, const char*>("hosts", "-H")}) {
    if (const auto node = flags.extract(name)) words.insert(words.end(), {option, node.mapped()});
  }
  if (const auto model = flags.extract("model")) words.push_back("--model=" + model.mapped());
  for (const auto& [name, value] : flags) {
    if (name != "data_dir" || !value.empty()) words.push_back(fmt::format("--{}={}", name, value));
  }
  words.insert(words.end(), variant.flags.begin(), variant.flags.end());
  return words;
}

// The same command always gets the same folder, whatever else the suite sweeps.
std::string folder_of(const Combination& flags, const Variant& variant, const std::string& command) {
  std::string name;
  for (const char* key : {"model", "batch_size", "num_gpus", "np", "precision", "kernels"})
    name += flags.contains(key) ? flags.at(key) + "-" : "";
  if (!variant.name.empty()) name += variant.name + "-";
  std::ranges::replace_if(name, [](char letter) { return !absl::ascii_isalnum(letter) && letter != '-'; }, '_');
  return fmt::format("runs/{:.80}{:08x}", name, stable_hash(command) >> 32);
}

std::string name_of_cell(const Combination& flags, const Variant& variant, const std::set<std::string>& swept) {
  std::vector<std::string> parts{flags.contains("model") ? flags.at("model") : "trivial"};
  for (const auto& [name, value] : flags) {
    if (name != "model" && swept.contains(name)) parts.push_back(fmt::format("{}={}", name, value));
  }
  if (!variant.name.empty()) parts.push_back(variant.name);
  return fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace

std::string shown_command(std::vector<std::string> words) {
  std::ranges::replace(words, own_executable(), std::string("cnnbench"));
  for (const auto& [name, value] : tuning_variables()) words.insert(words.begin(), fmt::format("{}={}", name, value));
  return shell_line(words);
}

SuitePlan plan_suite(Arguments arguments) {
  std::vector<std::string> words(arguments.begin(), arguments.end()), own;
  std::ranges::replace(words, std::string("-H"), std::string("--hosts"));
  Sweep given;
  std::vector<Variant> variants(1);
  for (const GivenFlag& one : split_flags(words)) {
    const std::string_view name = one.flag->name;
    if (name == "variant") {
      variants.push_back(parse_variant(one.text));
      if (std::ranges::count(variants, variants.back().name, &Variant::name) > 1)
        throw UserError("two variants are named {}.", variants.back().name);
    } else if (std::ranges::count(kOwnFlags, name) > 0) {
      own.push_back(fmt::format("--{}={}", name, one.text));
    } else {
      given[std::string(name)] = values_of(one);
    }
  }
  const Flags flags = parse_flags(own);
  if (!flags.is_changed("out") && !flags.get<bool>("dry_run"))
    throw UserError("a suite needs --out=FOLDER, for its records and its report.");
  if (flags.is_changed("fail_below") && variants.size() == 1) {
    throw UserError(
        "in a suite, --fail_below compares each --variant with the plain set-up, so give a --variant. To compare two "
        "suites, use 'cnnbench compare'.");
  }
  refuse_unsuited(given);

  std::vector<Combination> combinations;
  const std::optional<std::string> preset = flags.find<std::string>("preset");
  for (const Sweep& sweep : preset ? preset_sweeps(*preset, given) : std::vector{given})
    std::ranges::move(combinations_of(sweep), std::back_inserter(combinations));
  std::set<std::string> swept, folders;
  for (const Combination& combination : combinations) {
    for (const auto& [name, value] : combination) {
      if (!combinations[0].contains(name) || combinations[0].at(name) != value) swept.insert(name);
    }
  }

  SuitePlan plan{flags.text("out"),
                 static_cast<int>(flags.find<int64_t>("repeats").value_or(5)),
                 flags.get<bool>("dry_run"),
                 {},
                 flags};
  for (const Combination& combination : combinations) {
    for (const Variant& variant : variants) {
      const std::vector<std::string> command = words_of(combination, variant);
      const SuiteCell entry{folder_of(combination, variant, shown_command(command)),
                            name_of_cell(combination, variant, swept), variant.name, shown_command(command),
                            std::ranges::count(command, kLargestBatch) > 0};
      if (folders.insert(entry.folder).second) plan.cells.push_back({entry, command});
    }
  }
  return plan;
}

}  // namespace cnnbench
