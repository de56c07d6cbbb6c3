#include "support/files.h"

#include <algorithm>
#include <cstdlib>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "base/file.h"

namespace cnnbench {

TemporaryFolder::TemporaryFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "cnnbench-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot create " + pattern);
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path fixture(const std::string& name) { return std::filesystem::path(FIXTURES) / name; }

std::vector<Row> read_table(const std::string& name) {
  std::vector<std::string> titles;
  std::vector<Row> rows;
  for (const std::string_view line : absl::StrSplit(read_file(fixture(name)), '\n', absl::SkipEmpty())) {
    if (line.starts_with('#')) continue;
    const std::vector<std::string> cells = absl::StrSplit(line, '\t');
    if (titles.empty()) {
      titles = cells;
      continue;
    }
    Row& row = rows.emplace_back();
    for (size_t i = 0; i < cells.size(); ++i) row[titles.at(i)] = cells[i];
  }
  return rows;
}

std::string test_name(std::string text) {
  std::ranges::replace_if(text, [](char letter) { return !absl::ascii_isalnum(letter); }, '_');
  return text;
}

void run_in(const std::filesystem::path& folder, const std::string& command) {
  // NOLINTNEXTLINE(bugprone-command-processor)
  if (std::system(fmt::format("cd '{}' && {}", folder.string(), command).c_str()) != 0)
    throw std::runtime_error(command + " failed");
}

void unpack_downloads(const TemporaryFolder& to) {
  run_in(to.path(), fmt::format("cmake -E tar xf '{}'", fixture("downloads.tar.xz").string()));
}

std::filesystem::path class_folders(const std::string& name, const TemporaryFolder& to) {
  const std::filesystem::path folder = fixture("folders/" + name);
  if (std::filesystem::exists(folder)) {
    std::filesystem::copy(folder, to / name, std::filesystem::copy_options::recursive);
    return to / name;
  }
  run_in(to.path(), fmt::format("tar -xzf '{}.tar.gz'", folder.string()));
  return to / name;
}

}  // namespace cnnbench
