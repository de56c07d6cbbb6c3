#include "cli/command_line.h"

#include <algorithm>

namespace cnnbench {
namespace {

std::vector<std::string> remembered_arguments;

}  // namespace

void remember_command_line(std::vector<std::string> arguments) { remembered_arguments = std::move(arguments); }

// Of two equal flags the later one wins, so those that the user gave can stay.
std::vector<std::string> command_with(const std::filesystem::path& folder, const Remedy& remedy) {
  std::vector<std::string> words{"cnnbench"};
  words.insert(words.end(), remembered_arguments.begin(), remembered_arguments.end());
  if (!remedy.folder.empty()) {
    const auto names_folder = [&](const std::string& word) {
      return word == folder.native() || word == "--data_dir=" + folder.native();
    };
    const bool is_data_command = words.size() > 1 && words[1] == "data";
    const auto word = std::find_if(words.begin() + (is_data_command ? 3 : 1), words.end(), names_folder);
    const std::string flag = "--data_dir=" + remedy.folder.native();
    if (word == words.end()) {
      words.push_back(flag);
    } else {
      *word = *word == folder.native() ? remedy.folder.native() : flag;
    }
  }
  words.insert(words.end(), remedy.flags.begin(), remedy.flags.end());
  return words;
}

}  // namespace cnnbench
