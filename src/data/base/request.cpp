#include "data/base/request.h"

#include "base/text.h"

namespace cnnbench {

std::string DataRequest::command_line(const Remedy& remedy) const {
  std::vector<std::string> change = remedy.flags;
  if (!remedy.folder.empty()) change.insert(change.begin(), "--data_dir=" + remedy.folder.string());
  return "\n  " + shell_line(command_with ? command_with(remedy) : change);
}

}  // namespace cnnbench
