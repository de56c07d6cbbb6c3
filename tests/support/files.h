#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "base/error.h"

namespace cnnbench {

class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

std::filesystem::path fixture(const std::string& name);

// The rows of a tab-separated fixture, by the titles of their columns.
using Row = std::map<std::string, std::string>;
std::vector<Row> read_table(const std::string& name);

// Letters, digits and underscores only.
std::string test_name(std::string text);

// The message of the UserError that `action` throws.
template <class Action>
std::string refusal_of(Action action) {
  try {
    action();
  } catch (const UserError& error) {
    return error.what();
  }
  return "(not refused)";
}

using testing::HasSubstr;

// Runs a shell command in `folder`, and throws if it fails.
void run_in(const std::filesystem::path& folder, const std::string& command);
void unpack_downloads(const TemporaryFolder& to);

// Copies or unpacks a fixture of class folders into `to`, and returns where it lies.
std::filesystem::path class_folders(const std::string& name, const TemporaryFolder& to);

}  // namespace cnnbench
