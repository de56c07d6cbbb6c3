#include "cli/flags.h"

#include <algorithm>
#include <cmath>

#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fmt/ranges.h>

#include "base/lists.h"
#include "base/text.h"
#include "cli/command_table.h"
#include "cli/paths.h"

namespace cnnbench {
namespace {

using Kind = FlagType::Kind;

Setting parse_value(const Flag& flag, std::string_view text) {
  const FlagType& type = flag.type;
  const auto bad = [&](std::string_view why) { return FlagSyntaxError("flag --{}={}: {}.", flag.name, text, why); };
  const auto in_range = [&](auto number) {
    if (number < type.least) throw bad(fmt::format("must be at least {:.0f}", type.least));
    if (number > type.most) throw bad(fmt::format("must be at most {:.0f}", type.most));
    return number;
  };
  switch (type.kind) {
    case Kind::kBool: {
      const std::string word = absl::AsciiStrToLower(text);
      if (word == "true" || word == "t" || word == "1") return true;
      if (word == "false" || word == "f" || word == "0") return false;
      throw bad("must be true or false");
    }
    case Kind::kInt: {
      int64_t number = 0;
      if (text.starts_with("0x") ? absl::SimpleHexAtoi(text, &number) : absl::SimpleAtoi(text, &number))
        return in_range(number);
      throw bad("must be a whole number");
    }
    case Kind::kFloat: {
      double number = 0;
      if (absl::SimpleAtod(text, &number) && std::isfinite(number)) return in_range(number);
      throw bad("must be a number");
    }
    case Kind::kChoice:
      if (absl::c_linear_search(absl::StrSplit(type.choices, '|'), text)) return std::string(text);
      throw bad("must be one of " + absl::StrReplaceAll(absl::StripSuffix(type.choices, "|"), {{"|", ", "}}));
    case Kind::kList: {
      std::vector<std::string> items = absl::StrSplit(text, ',', absl::SkipWhitespace());
      for (std::string& item : items) absl::StripAsciiWhitespace(&item);
      return items;
    }
    case Kind::kString:
      break;
  }
  if (type.path == FlagType::Path::kNeededInput && text.empty()) throw bad("is empty. Give a path, or leave it out");
  return type.path == FlagType::Path::kNone ? std::string(text) : expand_home(std::string(text));
}

Setting default_of(const Flag& flag) {
  return flag.default_text == nullptr ? Setting() : parse_value(flag, flag.default_text);
}

[[noreturn]] void refuse_unknown(const std::string& name) {
  if (name.find_first_of(" \t") != std::string::npos) {
    throw FlagSyntaxError("Unknown command line flag '{}'. In a flag file, write --name=value, one on each line.",
                          name);
  }
  std::vector<std::string_view> names{"flagfile", "help"};
  for (const Flag& flag : all_flags()) names.push_back(flag.name);
  throw FlagSyntaxError("Unknown command line flag '{}'.{}", name, did_you_mean(name, names, "--"));
}

}  // namespace

const Flag* find_flag(std::string_view name) {
  for (const Flag& flag : all_flags()) {
    if (flag.name == name) return flag.support == Support::kAlias ? find_flag(flag.help) : &flag;
  }
  return nullptr;
}

bool Flags::is_changed(std::string_view name) const {
  const Setting& value = values.at(std::string(name));
  const Setting fallback = default_of(*find_flag(name));
  return value != fallback && (value != Setting(std::string()) || fallback != Setting());
}

void Flags::allow_only_those_of(std::string_view command) const {
  const auto names =
      vector_of(std::ranges::find(command_guides(), command, &CommandGuide::name)->flags, &CommandFlag::name);
  for (const std::string& name : given) {
    if (std::ranges::count(names, name) == 0)
      throw UserError("'cnnbench {}' takes no --{}, only --{}.", command, name, fmt::join(names, ", --"));
  }
}

std::vector<GivenFlag> split_flags(std::span<const std::string> arguments, std::vector<std::string>* operands) {
  const std::vector<std::string> words = expand_flag_files(arguments).words;
  std::vector<GivenFlag> given;
  std::vector<std::string> allowed;
  std::vector<std::string> unknown;
  std::vector<std::string> positional;
  for (size_t index = 0; index < words.size(); ++index) {
    if (words[index] == "--") {
      positional.insert(positional.end(), words.begin() + index + 1, words.end());
      break;
    }
    const Argument argument(words[index]);
    const Flag* flag = find_flag(argument.name);
    const Flag* negated = argument.name.starts_with("no") ? find_flag(argument.name.substr(2)) : nullptr;
    if (!argument.is_flag) {
      positional.push_back(words[index]);
    } else if (flag != nullptr) {
      const bool is_bare_bool = flag->type.kind == Kind::kBool && !argument.value;
      given.push_back({flag, is_bare_bool ? "true" : argument.take_value(words, index)});
      if (flag->name == "undefok") allowed = std::get<std::vector<std::string>>(parse_value(*flag, given.back().text));
    } else if (negated != nullptr && negated->type.kind == Kind::kBool) {
      if (argument.value) throw FlagSyntaxError("--{} takes no value.", argument.name);
      given.push_back({negated, "false"});
    } else {
      unknown.push_back(argument.name);
    }
  }

  for (const std::string& name : unknown) {
    if (std::ranges::none_of(allowed, [&](const std::string& ok) { return name == ok || name == "no" + ok; }))
      refuse_unknown(name);
  }
  if (operands != nullptr) {
    *operands = std::move(positional);
  } else if (!positional.empty()) {
    throw FlagSyntaxError(
        "'{}' is neither a flag nor a flag's value. A boolean is written --name, --noname or --name=false.",
        positional[0]);
  }
  return given;
}

Flags parse_flags(std::span<const std::string> arguments, std::vector<std::string>* operands) {
  Flags flags;
  for (const Flag& flag : all_flags()) {
    if (flag.support != Support::kAlias) flags.values.emplace(flag.name, default_of(flag));
  }
  auto [words, inputs] = expand_flag_files(arguments);
  for (const auto& [flag, text] : split_flags(words, operands)) {
    flags.values[std::string(flag->name)] = parse_value(*flag, text);
    flags.given.emplace(flag->name);
  }
  if (operands != nullptr) inputs.insert(inputs.end(), operands->begin(), operands->end());
  require_inputs_kept(flags, std::move(inputs));
  return flags;
}

}  // namespace cnnbench
