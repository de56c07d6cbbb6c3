#pragma once

// Parses a command line into a value for each flag.

#include <optional>
#include <set>
#include <span>
#include <string>

#include "cli/arguments.h"
#include "cli/flag_table.h"
#include "results/record.h"

namespace cnnbench {

// The value of every flag in the table.
struct Flags {
  Settings values;
  std::set<std::string, std::less<>> given;  // On the command line, whatever the value.

  Settings resolved;  // What the program made of the flags that were left open.

  // T is bool, int64_t, double, std::string or std::vector<std::string>, as the table has it.
  template <class T>
  std::optional<T> find(std::string_view name) const {
    const Setting& value = values.at(std::string(name));
    return std::holds_alternative<std::monostate>(value) ? std::nullopt : std::optional(std::get<T>(value));
  }
  // The same for a number, where 0 counts as unset.
  template <class T>
  std::optional<T> find_positive(std::string_view name) const {
    const std::optional<T> value = find<T>(name);
    return value > 0 ? value : std::nullopt;
  }

  // For a flag with a default.
  template <class T>
  T get(std::string_view name) const {
    return std::get<T>(values.at(std::string(name)));
  }

  // Returns the value of a string flag, which is empty if the flag is unset.
  std::string text(std::string_view name) const { return find<std::string>(name).value_or(""); }

  void set_unless_given(const std::string& name, Setting value) {
    if (given.insert(name).second) values[name] = std::move(value);
  }

  // Whether the value differs from the default. An empty string counts as unset.
  bool is_changed(std::string_view name) const;
  // Throws a UserError if a flag was given that the command's row in command_table.cpp lacks.
  void allow_only_those_of(std::string_view command) const;
};

// Returns null for an unknown name. An alias gives the flag that it stands for.
const Flag* find_flag(std::string_view name);

// A flag as it was given, with its value not yet checked.
struct GivenFlag {
  const Flag* flag;
  std::string text;
};

// By the rules of Python's Abseil, including --flagfile and --undefok. Other words are an error, unless
// there is a place for such `operands`.
std::vector<GivenFlag> split_flags(std::span<const std::string> arguments,
                                   std::vector<std::string>* operands = nullptr);
// It also refuses an output that would replace an input.
Flags parse_flags(std::span<const std::string> arguments, std::vector<std::string>* operands = nullptr);

}  // namespace cnnbench
