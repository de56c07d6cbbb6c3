#include "data/class_folders.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include <absl/strings/ascii.h>

#include "base/error.h"
#include "base/file.h"
#include "base/parallel.h"
#include "base/random.h"
#include "data/labels_file.h"
#include "data/picture_files.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 2> kTrainingNames{"train", "training"};
constexpr std::array<std::string_view, 4> kValidationNames{"val", "validation", "valid", "test"};

std::vector<std::string> folders_in(const fs::path& folder) {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (!is_hidden(entry.path()) && entry.is_directory()) names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

// Where the pictures of each split are.
struct Roots {
  std::optional<fs::path> training;
  std::optional<fs::path> validation;
};

Roots find_roots(const fs::path& folder, bool has_labels_file = false) {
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
  Roots roots{first_of(kTrainingNames), first_of(kValidationNames)};
  if (has_labels_file) return {roots.training, roots.training ? roots.validation : roots.validation.value_or(folder)};
  // "train" may be a class, beside "bus" and "tram".
  const bool has_training = roots.training && !folders_in(*roots.training).empty();
  return has_training || splits == names.size() ? roots : Roots{folder, folder};
}

fs::path root_of(const DataSet& data, Split split) {
  const Roots roots = find_roots(data.folder, !data.validation_labels.empty());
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

// The held-out pictures depend on the seed and on their paths below `root`, so moving the data does not change them.
void keep_split(std::vector<std::string>& pictures, const fs::path& root, const DataSet& data, Split split) {
  const Random random = Random(data.seed) / "validation split";
  const size_t root_length = (root / "").native().size();
  std::ranges::sort(pictures, {}, [&](std::string_view path) { return (random / path.substr(root_length)).bits(); });
  const auto held_out = pictures.begin() + std::llround(data.validation_split * pictures.size());
  split == Split::kTraining ? pictures.erase(pictures.begin(), held_out) : pictures.erase(held_out, pictures.end());
}

class Classes {
 public:
  explicit Classes(const DataSet& data) : data_(&data) {
    for (size_t i = 0; i < data.class_names.size(); ++i) stored_.emplace(data.class_names[i], i);
  }

  // Returns nothing if the class is refused. `place` starts the error message.
  std::optional<int32_t> label_of(const std::string& name, const std::string& place) const {
    const auto known = stored_.find(name);
    try {
      if (known == stored_.end()) throw UserError("is not one of the classes of the training data");
      return data_->labels.from_stored(known->second);
    } catch (const UserError& error) {
      data_->refuse(fmt::format("{} {}.", place, error.what()));
    }
    return std::nullopt;
  }

 private:
  const DataSet* data_;
  std::map<std::string_view, int64_t> stored_;
};

// The result is sorted by file name.
std::vector<LabelledPicture> read_labels(const DataSet& data) {
  const fs::path root = root_of(data, Split::kValidation);
  const std::vector<std::string> pictures = list_pictures(root, {});
  if (pictures.empty()) throw UserError("{} holds no pictures.{}", root.string(), hint_at_content(root).value_or(""));
  const std::string text = read_text_file(data.validation_labels);
  try {
    auto [labelled, spare_lines] = match_labels(text, pictures, data.class_names);
    if (spare_lines > 0 && !data.class_names.empty()) {
      data.warn(fmt::format("{} lines of {} are for pictures that {} lacks.", spare_lines,
                            data.validation_labels.string(), root.string()));
    }
    return std::move(labelled);
  } catch (const UserError& error) {
    throw UserError("{} does not fit {}: {}.", data.validation_labels.string(), root.string(), error.what());
  }
}

void add_by_labels_file(const DataSet& data, PictureFiles& source) {
  const Classes classes(data);
  for (auto& [path, name, line] : read_labels(data)) {
    const std::string place = fmt::format("{}, line {}: {:?}", data.validation_labels.string(), line, name);
    if (const auto label = classes.label_of(name, place)) source.add(std::move(path), *label);
  }
}

void add_by_folder(const DataSet& data, Split split, PictureFiles& source) {
  const fs::path root = root_of(data, split);
  const std::vector<std::string> names = folders_in(root);
  if (names.empty()) {
    throw UserError("{} has no class folders.{}{}", root.string(), hint_at_content(root).value_or(""),
                    split == Split::kValidation ? " Or give their classes with --validation_labels=FILE." : "");
  }
  if (const auto loose = std::ranges::find_if(fs::directory_iterator(root), is_picture); loose != std::default_sentinel)
    data.warn(fmt::format("pictures outside the class folders are left out, such as {}.", loose->path().string()));

  std::vector<std::vector<std::string>> by_class(names.size());
  parallel_for_each(names.size(), [&](int64_t i, int) {
    by_class[i] = list_pictures(root / names[i], {fs::canonical(root), fs::canonical(data.folder)});
    if (data.validation_split > 0) keep_split(by_class[i], root, data, split);
    std::ranges::sort(by_class[i]);
  });
  if (std::ranges::all_of(by_class, [](const auto& pictures) { return pictures.empty(); })) {
    throw UserError(
        "the class folders in {} hold no pictures{}", root.string(),
        data.validation_split > 0 ? " on this side of --validation_split." : "." + hint_at_content(root).value_or(""));
  }

  const Classes classes(data);
  for (size_t i = 0; i < names.size(); ++i) {
    if (by_class[i].empty()) {
      data.warn(fmt::format("{} has no pictures for {}.", (root / names[i]).string(),
                            split == Split::kTraining ? "training" : "evaluation"));
    } else if (const auto label = classes.label_of(names[i], root / names[i])) {
      for (std::string& path : by_class[i]) source.add(std::move(path), *label);
    }
  }
}

}  // namespace

bool is_bare_class_folder(const fs::path& folder) { return find_roots(folder).training == folder; }

std::vector<std::string> find_class_names(const fs::path& folder) {
  const Roots roots = find_roots(folder);
  if (!roots.training && !roots.validation) return {};
  return folders_in(roots.training ? *roots.training : *roots.validation);
}

std::vector<std::string> find_class_names(const fs::path& folder, const fs::path& validation_labels) {
  if (const std::optional<fs::path> training = find_roots(folder, true).training) {
    if (std::vector<std::string> names = folders_in(*training); !names.empty()) return names;
  }
  std::set<std::string> names;
  for (const LabelledPicture& picture : read_labels({.folder = folder, .validation_labels = validation_labels}))
    names.insert(picture.class_name);
  return {names.begin(), names.end()};
}

bool has_class_folders(const DataSet& data, Split split) {
  const Roots roots = find_roots(data.folder, !data.validation_labels.empty());
  if (split == Split::kTraining || data.validation_split > 0) return roots.training.has_value();
  return !data.validation_labels.empty() || (roots.validation && roots.validation != roots.training);
}

std::unique_ptr<Source> open_class_folders(const DataSet& data, Split split) {
  auto source = std::make_unique<PictureFiles>();
  if (split == Split::kValidation && !data.validation_labels.empty()) {
    add_by_labels_file(data, *source);
  } else {
    add_by_folder(data, split, *source);
  }
  return source;
}

}  // namespace cnnbench
