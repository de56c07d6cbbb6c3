#pragma once

// What the user said about a data set, and how to tell them what to say instead.

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace cnnbench {

// A change to the user's command.
struct Remedy {
  std::filesystem::path folder;  // Replaces the data folder, unless it is empty.
  std::vector<std::string> flags;
};

// The fields are empty unless the user gave them.
struct DataRequest {
  std::filesystem::path folder;
  std::filesystem::path train_labels;
  std::filesystem::path validation_labels;
  std::string label_column;
  std::string image_feature;
  std::string label_feature;
  // Returns the words of the user's command after a change. If it is not set, messages show only the change.
  std::function<std::vector<std::string>(const Remedy&)> command_with;

  bool has_table() const { return !train_labels.empty() || !validation_labels.empty(); }
  // Returns a new, indented line with the changed command.
  std::string command_line(const Remedy& remedy) const;
};

}  // namespace cnnbench
