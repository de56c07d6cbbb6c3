#include "data/class_folders.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <set>

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include "base/error.h"
#include "base/file.h"
#include "base/parallel.h"
#include "base/random.h"
#include "base/record_framing.h"
#include "base/text.h"
#include "data/picture.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 2> kTrainingNames{"train", "training"};
constexpr std::array<std::string_view, 4> kValidationNames{"val", "validation", "valid", "test"};

// The second is what macOS adds to a zip file.
bool is_hidden(const fs::path& path) {
  return path.filename().native().starts_with('.') || path.filename() == "__MACOSX";
}

std::vector<std::string> folders_in(const fs::path& folder) {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (!is_hidden(entry.path()) && entry.is_directory()) names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

// Where the class folders of each split are.
struct Roots {
  std::optional<fs::path> training;
  std::optional<fs::path> validation;
};

Roots find_roots(const fs::path& folder) {
  const std::vector<std::string> names = folders_in(folder);
  size_t splits = 0;
  const auto first_of = [&](std::span<const std::string_view> words) {
    std::optional<fs::path> found;
    for (const std::string_view word : words) {
      for (const std::string& name : names) {
        if (absl::AsciiStrToLower(name) != word) continue;
        ++splits;
        if (!found) found = folder / name;
      }
    }
    return found;
  };
  const Roots roots{first_of(kTrainingNames), first_of(kValidationNames)};
  // "train" may be a class, beside "bus" and "tram".
  const bool has_training = roots.training && !folders_in(*roots.training).empty();
  return has_training || splits == names.size() ? roots : Roots{folder, folder};
}

// A file with a picture's name counts even if it is none, so that the user hears of it.
bool is_picture(const fs::path& file) {
  constexpr std::string_view kExtensions[] = {".jpg", ".jpeg", ".jpe",  ".jfif", ".png",  ".bmp",
                                              ".gif", ".tif",  ".tiff", ".webp", ".heic", ".avif"};
  if (std::ranges::count(kExtensions, absl::AsciiStrToLower(file.extension().native())) > 0) return true;
  std::array<char, 8> start{};
  return fs::is_regular_file(file) &&
         has_picture_signature({start.data(), static_cast<size_t>(InputFile(file).read_at(0, start))});
}

// `visited` keeps a link to a folder above from being followed for ever.
void list_pictures(const fs::path& folder, std::set<fs::path>& visited, std::vector<std::string>& pictures) {
  if (!visited.insert(fs::canonical(folder)).second) return;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (is_hidden(entry.path())) continue;
    if (entry.is_directory()) {
      list_pictures(entry.path(), visited, pictures);
    } else if (!entry.is_other() && is_picture(entry.path())) {
      pictures.push_back(entry.path());
    }
  }
}

// Which pictures are held out depends on the seed and their names below `root`, so it survives a move of the data.
void keep_split(std::vector<std::string>& pictures, const fs::path& root, const DataSet& data, Split split) {
  const Random random = Random(data.seed) / "validation split";
  std::ranges::sort(pictures, {},
                    [&](std::string_view path) { return (random / path.substr((root / "").native().size())).bits(); });
  const auto held_out = pictures.begin() + std::llround(data.validation_split * pictures.size());
  split == Split::kTraining ? pictures.erase(pictures.begin(), held_out) : pictures.erase(held_out, pictures.end());
}

class FolderSource : public Source {
 public:
  void add(std::vector<std::string> pictures, int32_t label) {
    for (std::string& path : pictures) pictures_.emplace_back(std::move(path), label);
  }

  int64_t size() const override { return pictures_.size(); }
  std::string locate(int64_t index) const override { return pictures_[index].first; }

  void read(int64_t index, Example& example) const override {
    example.label = pictures_[index].second;
    example.fault.clear();
    try {
      const InputFile file(pictures_[index].first);
      if (file.size() > kMaxRecordBytes)
        throw UserError("it is larger than the limit of {}.", format_bytes(kMaxRecordBytes));
      example.picture.resize(file.size());
      example.picture.resize(file.read_at(0, example.picture));
    } catch (const UserError& error) {
      example.fault = absl::StripSuffix(error.what(), ".");
    }
  }

  int64_t stored_bytes() const override {
    int64_t bytes = 0;
    for (const auto& [path, label] : pictures_) {
      std::error_code error;
      if (const uintmax_t size = fs::file_size(path, error); !error) bytes += size;
    }
    return bytes;
  }

 private:
  std::vector<std::pair<std::string, int32_t>> pictures_;
};

fs::path root_of(const DataSet& data, Split split) {
  const Roots roots = find_roots(data.folder);
  const bool from_training = split == Split::kTraining || data.validation_split > 0;
  const std::optional<fs::path>& root = from_training ? roots.training : roots.validation;
  if (!root) {
    throw UserError("{} has no {}", data.folder.string(),
                    from_training
                        ? "train folder."
                        : "val, validation, valid or test folder. --validation_split=0.2 holds out a fifth of train.");
  }
  return *root;
}

int32_t label_of(const DataSet& data, const fs::path& class_folder) {
  const auto known = std::ranges::find(data.class_names, class_folder.filename().native());
  if (known == data.class_names.end())
    throw UserError("{} is not one of the classes of the training data.", class_folder.string());
  try {
    return data.labels.from_stored(known - data.class_names.begin());
  } catch (const UserError& error) {
    throw UserError("{} {}.", class_folder.string(), error.what());
  }
}

}  // namespace

bool is_bare_class_folder(const fs::path& folder) { return find_roots(folder).training == folder; }

std::vector<std::string> find_class_names(const fs::path& folder) {
  const Roots roots = find_roots(folder);
  if (!roots.training && !roots.validation) return {};
  return folders_in(roots.training ? *roots.training : *roots.validation);
}

std::unique_ptr<Source> open_class_folders(const DataSet& data, Split split) {
  const fs::path root = root_of(data, split);
  const std::vector<std::string> names = folders_in(root);
  if (names.empty())
    throw UserError("{} has no class folders. Move each picture into a folder named for its class.", root.string());

  std::vector<std::vector<std::string>> by_class(names.size());
  parallel_for_each(names.size(), [&](int64_t i, int) {
    std::set<fs::path> visited{fs::canonical(root), fs::canonical(data.folder)};
    list_pictures(root / names[i], visited, by_class[i]);
    if (data.validation_split > 0) keep_split(by_class[i], root, data, split);
    std::ranges::sort(by_class[i]);
  });
  if (std::ranges::all_of(by_class, [](const auto& pictures) { return pictures.empty(); })) {
    throw UserError("the class folders in {} hold no pictures{}.", root.string(),
                    data.validation_split > 0 ? " on this side of --validation_split" : "");
  }

  auto source = std::make_unique<FolderSource>();
  for (size_t i = 0; i < names.size(); ++i) {
    if (by_class[i].empty()) {
      print_notice(fmt::format("{} has no pictures for {}.", (root / names[i]).string(),
                               split == Split::kTraining ? "training" : "evaluation"));
    } else {
      source->add(std::move(by_class[i]), label_of(data, root / names[i]));
    }
  }
  return source;
}

}  // namespace cnnbench
