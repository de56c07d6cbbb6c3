#include "data/folders/doubts.h"

#include <algorithm>
#include <map>
#include <ranges>

#include <absl/strings/ascii.h>
#include <fmt/ranges.h>

#include "base/text.h"
#include "data/base/archives.h"
#include "data/base/names.h"
#include "data/folders/advice.h"
#include "data/folders/picture_files.h"
#include "data/folders/picture_index.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

bool is_only_word(std::string_view name, std::initializer_list<std::string_view> words) {
  return words_in(name).size() == 1 && has_any_word(name, words);
}

bool is_named_for_pictures(const std::string& name) {
  return is_only_word(name, {"images", "image", "imgs", "img", "jpegimages", "jpg"});
}

// True for "batch0" and "batch1", and for numbers.
bool differ_only_in_digits(const auto& names) {
  return std::ranges::all_of(names, [&](const auto& name) { return words_in(name) == words_in(*names.begin()); });
}

bool are_parts(const std::vector<std::string>& names) {
  return names.size() > 1 && differ_only_in_digits(names) &&
         has_any_word(names[0], {"fold", "split", "part", "batch", "shard", "chunk", "images"});
}

bool is_only_validation_word(const std::string& name) {
  const std::optional<SplitName> split = split_in(name);
  return split && split->rest.empty() && split->word->split == Split::kValidation;
}

// Returns the one folder that holds the other folders' names again, as a second copy of the data or a split does.
std::optional<fs::path> find_repeated_classes(const fs::path& root, const std::vector<std::string>& names) {
  constexpr size_t kMostCompared = 8;
  const size_t needed = std::min<size_t>(names.size() - 1, 2);
  std::vector<fs::path> found;
  for (const std::string& name : names) {
    const auto is_inside = [&](const std::string& other) {
      return other != name && (fs::is_directory(root / name / other) || fs::is_directory(root / name / name / other));
    };
    const size_t inside = std::ranges::count_if(names | std::views::take(kMostCompared), is_inside);
    if (inside > 0 && inside >= needed) found.push_back(root / name);
  }
  return found.size() == 1 ? std::optional(found[0]) : std::nullopt;
}

// True for data/CLASS beside val/, where the folder for training does not say what it is.
bool are_unnamed_splits(const fs::path& root, const std::vector<std::string>& names) {
  const auto holds_only_folders = [&](const std::string& name) {
    return !split_in(name) && !has_loose_pictures(root / name) && folders_in(root / name).size() > 1;
  };
  return names.size() == 2 && std::ranges::any_of(names, is_only_validation_word) &&
         std::ranges::any_of(names, holds_only_folders);
}

// An archive is harmless if it has no pictures, or if its first one is also on the disk.
bool has_packed_pictures(const fs::path& archive) try {
  const fs::path root = archive.parent_path();
  const std::string name = archive.stem().extension() == ".tar" ? archive.stem().stem() : archive.stem();
  if (fs::is_directory(root / name) && find_a_picture(root / name)) return false;
  const InputFile file(archive);
  ArchiveReader reader(file);
  constexpr int kMostMembers = 200;
  for (int seen = 0; seen < kMostMembers; ++seen) {
    const std::optional<ArchiveReader::Member> member = reader.next();
    if (!member) break;
    const fs::path path = member->path;
    if (!has_picture_extension(member->path) || is_hidden(path)) continue;
    fs::path tail;
    for (auto part = path.end(); part != path.begin();) {
      tail = tail.empty() ? *--part : *--part / tail;
      if (std::error_code absent; tail.has_parent_path() && fs::exists(root / tail, absent)) return false;
    }
    return true;
  }
  return false;
} catch (const UserError&) {
  return true;
}

// True for CLASS/masks/1.png, and for CLASS/1_mask.png beside CLASS/1.png.
bool is_mask(std::string_view path, size_t class_length, const std::vector<std::string>& sorted_pictures) {
  const size_t name_start = path.rfind('/') + 1;
  if (has_any_word(path.substr(class_length, name_start - class_length),
                   {"mask", "masks", "segmentation", "segmentations", "trimaps", "annotations", "gt", "truth"})) {
    return true;
  }
  return std::ranges::any_of(std::array{"_mask", "-mask", "_seg", "_gt"}, [&](const char* mark) {
    const size_t place = path.find(mark, name_start);
    if (place == std::string_view::npos) return false;
    const std::string twin = std::string(path.substr(0, place)) + '.';
    const auto found = std::ranges::lower_bound(sorted_pictures, twin);
    return found != sorted_pictures.end() && found->starts_with(twin);
  });
}

}  // namespace

void require_class_folders(const FolderLayout& layout, Split split, const DataRequest& request) {
  const fs::path& root = layout.path_of(split);
  const std::vector<std::string> names = folders_in(root);
  if (names.empty())
    throw UserError("{} has no class folders.{}", root.string(), advice_for_flat_split(layout, split, request));
  if (are_parts(names)) {
    throw UserError(
        "the folders in {}, such as {:?}, are parts of the data and not its classes.{}", root.string(), names[0],
        folders_in(root / names[0]).size() > 1 ? " Merge them, or choose one:" + request.command_line({root / names[0]})
                                               : advice_for_flat_split(layout, split, request));
  }
  if (const std::optional<fs::path> again = find_repeated_classes(root, names)) {
    throw UserError("{} is not a class: it repeats the class folders that are next to it. {}", again->string(),
                    split_in(again->filename().native())
                        ? "Move the other folders into a new folder named train."
                        : "Move it away, or use only that folder:" + request.command_line({*again}));
  }

  constexpr size_t kMostPartsOfADownload = 9;
  if (names.size() > kMostPartsOfADownload) return;
  std::vector<std::string> filled;
  bool has_other_content = false;
  for (const std::string& name : names) {
    if (find_a_picture(root / name)) {
      filled.push_back(name);
    } else {
      has_other_content |= !fs::is_empty(root / name);
    }
  }
  if (are_unnamed_splits(root, filled)) {
    throw UserError("the folders in {} seem to be splits: {:?}. If they are, rename the training folder to 'train'.{}",
                    root.string(), fmt::join(filled, ", "), advice_on_tables(layout, split, request));
  }
  const auto for_pictures = std::ranges::find_if(filled, is_named_for_pictures);
  if (for_pictures == filled.end() && !(filled.size() == 1 && has_other_content)) return;
  const fs::path pictures = innermost_folder(root / (for_pictures != filled.end() ? *for_pictures : filled[0]));
  const bool is_flat = folders_in(pictures).empty();
  if (is_flat && for_pictures == filled.end()) return;
  throw UserError("the folders in {} are not classes: {:?}.{}", root.string(), fmt::join(names, ", "),
                  is_flat ? advice_for_flat_split(layout, split, request) : advice_to_use(pictures, request));
}

void require_no_unpacked_shards(const fs::path& folder) {
  const std::optional<fs::path> picture = find_a_picture(folder);
  if (!picture || !fs::exists(fs::path(*picture).replace_extension(".cls"))) return;
  const std::string shard = picture->parent_path();
  const std::vector<std::string> command{"tar", "--sort=name", "-cf", shard + ".tar", "-C", shard, "."};
  throw UserError(
      "{} is an unpacked WebDataset shard: each picture has its class in a .cls file. Use the folder with the .tar "
      "files, or pack each shard again:\n  {}",
      shard, shell_line(command));
}

void check_archives(const fs::path& root, const DataSet& data) {
  std::vector<fs::path> packed;
  for (const fs::directory_entry& entry : fs::directory_iterator(root)) {
    const fs::path& path = entry.path();
    if (has_archive_extension(path) && entry.is_regular_file() && !is_hidden(path) && has_packed_pictures(path))
      packed.push_back(path);
  }
  std::ranges::sort(packed);
  const auto splits =
      std::ranges::stable_partition(packed, [](const fs::path& path) { return !split_in(path.stem().native()); });
  for (const fs::path& archive : splits) data.warn(fmt::format("the pictures in {} are not used.", archive.string()));
  if (const size_t classes = packed.size() - splits.size(); classes > 0) {
    data.refuse(
        fmt::format("{} is not unpacked{}, so a class may be missing. Unpack each archive into a folder with the same "
                    "name, or move it away.",
                    packed[0].string(), classes > 1 ? fmt::format(" (nor are {} more)", classes - 1) : ""));
  }
}

void check_class_content(std::span<const std::string> names, std::span<const fs::path> class_folders,
                         std::span<const std::vector<std::string>> pictures, const DataSet& data) {
  std::vector<std::string_view> masks;
  std::vector<std::pair<size_t, std::string_view>> grouped;  // Each class with several folders, and the first of them.
  for (size_t i = 0; i < class_folders.size(); ++i) {
    const size_t length = (class_folders[i] / "").native().size();
    std::set<std::string_view> inner;
    for (const std::string_view path : pictures[i]) {
      const size_t slash = path.find('/', length);
      if (is_mask(path, length, pictures[i])) {
        masks.push_back(path);
      } else if (slash != std::string_view::npos) {
        inner.insert(path.substr(length, slash - length));
      }
    }
    if (inner.size() > 1 && (is_digits(*inner.begin()) || !differ_only_in_digits(inner)))
      grouped.emplace_back(i, *inner.begin());
  }
  if (!masks.empty()) {
    data.warn(
        fmt::format("{} of the pictures look like masks, such as {}. They count as examples of their class. If they "
                    "are masks, move them away.",
                    masks.size(), masks[0]));
  }
  if (grouped.empty() || 2 * grouped.size() < class_folders.size()) return;
  const auto [first, inner] = grouped[0];
  const bool is_repeated = grouped.size() > 1 && grouped[1].second == inner;
  data.warn(
      fmt::format("{} of the {} class folders hold several folders, such as {}. The pictures in that folder get the "
                  "class {:?}. If it should be {:?}, {}",
                  grouped.size(), class_folders.size(), (class_folders[first] / inner).string(), names[first], inner,
                  is_repeated ? "use just one of the outer folders:" + data.request.command_line({class_folders[first]})
                              : "move the inner folders up by one level."));
}

void check_class_names(const DataSet& data) {
  std::map<std::string, std::string_view> spellings;
  for (const std::string& name : data.class_names) {
    const std::array kMarksOfMissing{"nan", "#n/a", "n/a", "na", "null", "none", "-1", "?"};
    if (data.training_table && std::ranges::count(kMarksOfMissing, absl::AsciiStrToLower(name)) > 0)
      data.warn(fmt::format("{:?} counts as a class. If it marks a missing label, remove its lines.", name));
    if (!data.training_table && is_only_validation_word(name))
      data.warn(fmt::format("the folder {:?} counts as a class. If it is a split, move it away.", name));
    const auto [twin, is_new] = spellings.emplace(absl::AsciiStrToLower(plain_number(name)), name);
    if (!is_new) return data.warn(fmt::format("{:?} and {:?} count as two classes.", twin->second, name));
  }
}

}  // namespace cnnbench
