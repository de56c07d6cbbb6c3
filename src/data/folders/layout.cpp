#include "data/folders/layout.h"

#include <algorithm>

#include "base/error.h"
#include "data/base/names.h"
#include "data/folders/picture_files.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

struct NamedSplit {
  fs::path path;
  SplitName name;
  bool has_pictures;
};

// Returns the folders whose names have the word of a split.
std::vector<NamedSplit> named_splits(const fs::path& folder) {
  std::vector<NamedSplit> splits;
  for (const std::string& name : folders_in(folder)) {
    if (auto split = split_in(name))
      splits.push_back({folder / name, *split, find_a_picture(folder / name).has_value()});
  }
  return splits;
}

bool is_pair(const NamedSplit& one, const NamedSplit& other) {
  return one.name.word->split != other.name.word->split && one.name.rest == other.name.rest;
}

// "train_images" is a split, but "bullet_train" and "test_tube" are classes.
bool says_only_split(const NamedSplit& split) {
  return split.name.rest.empty() ||
         has_any_word(split.name.rest, {"set", "data", "dataset", "images", "image", "imgs", "img", "split", "folder"});
}

class SplitChooser {
 public:
  explicit SplitChooser(const fs::path& folder) : folder_(folder), splits_(named_splits(folder)) {
    std::ranges::stable_sort(splits_, {}, [all = splits_](const NamedSplit& split) { return rank_of(split, all); });
  }

  const NamedSplit* best(Split split) const {
    const auto found = std::ranges::find(splits_, split, [](const NamedSplit& one) { return one.name.word->split; });
    return found == splits_.end() ? nullptr : &*found;
  }

  // Returns the other folders that have as good a claim as `chosen`.
  std::vector<fs::path> rivals_of(const NamedSplit& chosen) const {
    std::vector<fs::path> rivals;
    for (const NamedSplit& split : splits_) {
      if (&split != &chosen && split.has_pictures && rank_of(split, splits_) == rank_of(chosen, splits_))
        rivals.push_back(split.path);
    }
    return rivals;
  }

  bool has_pair() const {
    const NamedSplit *training = best(Split::kTraining), *validation = best(Split::kValidation);
    return training != nullptr && validation != nullptr && is_pair(*training, *validation);
  }

  // "train" may also be a class, beside "bus" and "tram".
  bool are_splits(bool has_table) const {
    if (splits_.empty()) return false;
    const NamedSplit& first = best(Split::kTraining) != nullptr ? *best(Split::kTraining) : splits_[0];
    const bool has_folders = !folders_in(first.path).empty();
    if (has_pair() || (has_table && says_only_split(first))) return true;
    if (first.name.word->split == Split::kTraining && says_only_split(first) && has_folders) return true;
    const auto is_split_or_has_no_pictures = [&](const std::string& name) {
      return split_in(name) || !find_a_picture(folder_ / name);
    };
    return (says_only_split(first) || has_folders) &&
           std::ranges::all_of(folders_in(folder_), is_split_or_has_no_pictures);
  }

 private:
  // The lowest is the best.
  static std::tuple<bool, bool, bool, bool, const SplitWord*, size_t> rank_of(const NamedSplit& split,
                                                                              const std::vector<NamedSplit>& all) {
    const std::string name = split.path.filename();
    const bool is_plain = name.size() == split.name.word->word.size();
    const bool is_paired = std::ranges::any_of(all, [&](const NamedSplit& other) { return is_pair(split, other); });
    return {!split.has_pictures,
            has_any_word(name, {"mask", "masks", "labels", "annotations"}),
            !is_plain && !is_paired && !says_only_split(split),
            split.name.word->split == Split::kValidation,
            split.name.word,
            is_plain    ? 0
            : is_paired ? 1
                        : 2};
  }

  fs::path folder_;
  std::vector<NamedSplit> splits_;
};

// A single folder in a split is its only class, unless it repeats the split or holds the classes.
fs::path inside_split(const fs::path& split, const std::optional<SplitFolder>& training) {
  const std::vector<std::string> names = folders_in(split);
  if (names.size() != 1) return split;
  const fs::path inner = innermost_folder(split);
  for (fs::path outer = split; const fs::path& name : inner.lexically_relative(split)) {
    if (training && fs::is_directory(training->path / name)) return outer;
    outer /= name;
  }
  const bool is_no_class = training || split_in(names[0]) || has_any_word(names[0], {"images", "unknown"});
  return is_no_class || folders_in(inner).size() > 1 ? inner : split;
}

// Some sets have CLASS/train and CLASS/test.
std::optional<FolderLayout> find_splits_within_classes(const fs::path& folder) {
  std::optional<FolderLayout> layout;
  for (const std::string& name : folders_in(folder)) {
    const SplitChooser chooser(folder / name);
    if (!chooser.has_pair()) {
      if (find_a_picture(folder / name)) return std::nullopt;
      continue;
    }
    const FolderLayout own{SplitFolder{folder, chooser.best(Split::kTraining)->path.filename()},
                           SplitFolder{folder, chooser.best(Split::kValidation)->path.filename()}};
    if (layout && (layout->training != own.training || layout->validation != own.validation)) return std::nullopt;
    layout = own;
  }
  return layout;
}

}  // namespace

fs::path innermost_folder(fs::path folder) {
  constexpr int kMostSteps = 8;  // Links may form a circle.
  for (int step = 0; step < kMostSteps; ++step) {
    const std::vector<std::string> names = folders_in(folder);
    if (names.size() != 1) break;
    folder /= names[0];
  }
  return folder;
}

FolderLayout find_layout(const fs::path& folder, const DataRequest& request) {
  const SplitChooser chooser(folder);
  const SplitFolder whole{folder};
  if (!chooser.are_splits(request.has_table())) {
    if (request.has_table()) return {request.train_labels.empty() ? std::nullopt : std::optional(whole), whole};
    return find_splits_within_classes(folder).value_or(FolderLayout{whole, whole});
  }

  FolderLayout layout;
  if (const NamedSplit* training = chooser.best(Split::kTraining)) {
    if (const std::vector<fs::path> rivals = chooser.rivals_of(*training); !rivals.empty()) {
      throw UserError("both {} and {} could be the pictures for training. Merge them, or choose one:{}{}",
                      training->path.string(), rivals[0].string(), request.command_line({training->path}),
                      request.command_line({rivals[0]}));
    }
    layout.training = {inside_split(training->path, std::nullopt)};
  } else if (!request.train_labels.empty()) {
    layout.training = whole;
  }
  if (const NamedSplit* validation = chooser.best(Split::kValidation)) {
    const auto classes = request.train_labels.empty() ? layout.training : std::nullopt;
    layout.validation = {inside_split(validation->path, classes), "", validation->name.word->is_test};
  }
  return layout;
}

std::vector<std::string> pictures_for_table(const FolderLayout& layout, Split split) {
  std::set<fs::path> others;
  if (split == Split::kTraining && layout.validation && !layout.is_bare())
    others.insert(fs::canonical(layout.validation->path));
  return list_files(layout.path_of(split), others).pictures;
}

}  // namespace cnnbench
