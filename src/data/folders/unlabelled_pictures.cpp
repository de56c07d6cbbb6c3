#include "data/folders/unlabelled_pictures.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "base/text.h"
#include "data/folders/picture_files.h"

namespace cnnbench {

UnlabelledPictures::UnlabelledPictures(std::span<const std::string> paths) {
  int64_t others = 0;
  std::string other;
  std::set<std::filesystem::path> visited;
  for (const std::string& path : paths) {
    if (!std::filesystem::exists(path)) throw UserError("{} does not exist.", path);
    if (!std::filesystem::is_directory(path)) {
      add(path);
      continue;
    }
    const int64_t before = std::ssize(files_);
    for_each_file(path, visited, [&](const std::filesystem::path& file, bool is_a_picture) {
      if (is_a_picture) return add(file.native());
      ++others;
      other = file;
    });
    std::ranges::sort(files_.begin() + before, files_.end(), {},
                      [&](const File& file) { return folder_and_name(file); });
  }
  if (others > 0)
    print_notice(
        fmt::format("skipping {} not in a supported picture format, such as {}.", count_of(others, "file"), other));
  if (files_.empty()) throw UserError("there is no picture in {}.", fmt::join(paths, ", "));
}

void UnlabelledPictures::add(std::string_view path) {
  const std::string_view folder = path.substr(0, path.rfind('/') + 1);
  if (folders_.empty() || folders_.back() != folder) folders_.emplace_back(folder);
  files_.push_back({folders_.size() - 1, names_.size()});
  names_.append(path.substr(folder.size())).push_back('\0');
}

std::pair<std::string_view, std::string_view> UnlabelledPictures::folder_and_name(const File& file) const {
  return {folders_[file.folder], &names_[file.name_start]};
}

void UnlabelledPictures::read(int64_t index, Example& example) const {
  example.label = 0;
  read_picture_file(locate(index), example);
}

std::string UnlabelledPictures::locate(int64_t index) const {
  const auto [folder, name] = folder_and_name(files_[index]);
  return std::string(folder).append(name);
}

}  // namespace cnnbench
