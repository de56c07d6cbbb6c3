#include "cli/arguments.h"

#include <algorithm>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <glob.h>

#include "base/file.h"
#include "base/text.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

// This limit is for all flag files together, because a few small files can include each other billions of times.
constexpr int64_t kMostFlagBytes = 4 << 20;

class FlagFileExpander {
 public:
  void add(std::span<const std::string> words) {
    for (size_t index = 0; index < words.size(); ++index) {
      const Argument argument(words[index]);
      if (argument.is_flag && argument.name == "flagfile") {
        add_file(expand_home(argument.take_value(words, index)));
      } else {
        result.words.push_back(words[index]);
      }
    }
  }

  ExpandedWords result;

 private:
  void add_file(const fs::path& path) {
    const fs::path identity = fs::absolute(path.empty() ? "." : path).lexically_normal();
    if (std::ranges::count(open_, identity) > 0)
      throw FlagSyntaxError("the flag file {} includes itself.", path.string());
    if (open_.size() == kMaxNesting)
      throw FlagSyntaxError("flag files nest more than {} levels deep at {}.", kMaxNesting, path.string());
    result.flag_files.push_back(path);
    open_.push_back(identity);
    add(lines_of(path));
    open_.pop_back();
  }

  // Paths and comments may be in any 8-bit encoding.
  std::vector<std::string> lines_of(const fs::path& path) try {
    std::string text = read_file(path, kMostFlagBytes);
    if (is_utf16(text)) text = to_utf8(std::move(text), path);
    if (text.find('\0') != std::string::npos) throw UserError("{} is not UTF-8 text.", path.string());
    bytes_ += std::ssize(text);
    if (bytes_ > kMostFlagBytes)
      throw UserError("{} takes their total size over the limit of {}.", path.string(), format_bytes(kMostFlagBytes));
    std::vector<std::string> lines;
    for (const std::string_view raw : absl::StrSplit(text, absl::ByAnyChar("\r\n"))) {
      const std::string_view line = absl::StripAsciiWhitespace(absl::StripPrefix(raw, "\xEF\xBB\xBF"));
      if (!line.empty() && !line.starts_with('#') && !line.starts_with("//")) lines.emplace_back(line);
    }
    return lines;
  } catch (const UserError& error) {
    throw FlagSyntaxError("flag files: {}", error.what());
  }

  std::vector<fs::path> open_;  // The files that are being expanded.
  int64_t bytes_ = 0;
};

}  // namespace

Argument::Argument(std::string_view text) {
  is_flag = absl::ConsumePrefix(&text, "--") || absl::ConsumePrefix(&text, "-");
  const size_t equals = text.find('=');
  name = text.substr(0, equals);
  if (equals != std::string_view::npos) value = text.substr(equals + 1);
  is_flag = is_flag && !name.empty();
}

std::string Argument::take_value(std::span<const std::string> words, size_t& index) const {
  if (value) return *value;
  if (++index == words.size()) throw FlagSyntaxError("Missing value for flag --{}.", name);
  return words[index];
}

ExpandedWords expand_flag_files(std::span<const std::string> words) {
  FlagFileExpander expander;
  expander.add(words);
  return std::move(expander.result);
}

std::string expand_home(const std::string& path) {
  if (!path.starts_with('~')) return path;
  // An existing path that starts with a literal "~" is kept, because runs of release 0.2 may have checkpoints there.
  if (std::error_code absent; path != "~" && fs::exists(path, absent)) {
    print_notice(fmt::format(
        "using ./{}, which exists in the current folder. If you meant the home folder, write $HOME instead of ~.",
        path));
    return path;
  }
  const std::string user = path.substr(0, path.find('/'));
  glob_t homes{};
  const absl::Cleanup release = [&] { globfree(&homes); };
  if (glob(user.c_str(), GLOB_TILDE_CHECK | GLOB_NOCHECK, nullptr, &homes) != 0) return path;
  return homes.gl_pathv[0] + path.substr(user.size());
}

}  // namespace cnnbench
