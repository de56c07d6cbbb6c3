#include "data/folders/class_folders.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/lists.h"
#include "base/parallel.h"
#include "base/random.h"
#include "base/text.h"
#include "data/base/class_lookup.h"
#include "data/folders/advice.h"
#include "data/folders/doubts.h"
#include "data/folders/label_table.h"
#include "data/folders/picture_files.h"
#include "data/folders/table_columns.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

const SplitFolder& folder_of(const DataSet& data, Split split) {
  const std::optional<SplitFolder>& folder = data.layout.of(split);
  if (folder) return *folder;
  throw UserError("{} has no {}", data.folder.string(),
                  split == Split::kTraining ? "train folder."
                                            : "val, validation, valid or test folder. Add --validation_split=0.2 to "
                                              "hold out a fifth of the training pictures.");
}

// The held-out pictures depend on the seed and on their paths below `root`, so moving the data does not change them.
void keep_split(auto& pictures, auto path_of, const fs::path& root, const DataSet& data, Split split) {
  const Random random = Random(data.seed) / "validation split";
  const size_t root_length = (root / "").native().size();
  std::ranges::sort(pictures, {}, [&](const auto& picture) {
    return (random / std::string_view(std::invoke(path_of, picture)).substr(root_length)).bits();
  });
  const auto held_out = pictures.begin() + std::llround(data.validation_split * pictures.size());
  split == Split::kTraining ? pictures.erase(pictures.begin(), held_out) : pictures.erase(held_out, pictures.end());
}

const fs::path& table_of(const DataSet& data, Split split) {
  return split == Split::kTraining ? data.request.train_labels : data.request.validation_labels;
}

MatchedLabels read_table(const DataSet& data, Split split) {
  const fs::path &root = folder_of(data, split).path, &table = table_of(data, split);
  std::vector<std::string> pictures = pictures_for_table(data.layout, split);
  if (pictures.empty())
    throw UserError("{} holds no pictures.{}", root.string(), advice_for_flat_split(data.layout, split, data.request));
  const std::string text = read_table_text(table);
  try {
    return match_labels(text, std::move(pictures), data.class_names, data.request.label_column);
  } catch (const AmbiguousColumns& error) {
    throw UserError("in {}, {}. Put one of them in place of COLUMN, and run:{}", table.string(), error.what(),
                    data.request.command_line({.flags = {"--label_column=COLUMN"}}));
  } catch (const UserError& error) {
    throw UserError("{} does not fit {}: {}.", table.string(), root.string(), error.what());
  }
}

// Returns the word that marks the rows of a split, or null if the table has no such rows.
const SplitWord* word_for(const MatchedLabels& labels, Split split) {
  const SplitWord* best = nullptr;
  for (const LabelledPicture& picture : labels.pictures) {
    if (picture.split != nullptr && picture.split->split == split && (best == nullptr || picture.split < best))
      best = picture.split;
  }
  return best;
}

bool training_table_has_both_splits(const DataSet& data) {
  return data.training_table && word_for(*data.training_table, Split::kTraining) != nullptr &&
         word_for(*data.training_table, Split::kValidation) != nullptr;
}

// Returns the split whose folder and table have the pictures for `split`.
Split origin_of(const DataSet& data, Split split) {
  const bool shares_table = data.training_table && data.request.validation_labels.empty() &&
                            (data.layout.is_bare() || training_table_has_both_splits(data));
  return data.validation_split > 0 || shares_table ? Split::kTraining : split;
}

void report_on_table(const DataSet& data, Split origin, const MatchedLabels& labels) {
  const std::string table = table_of(data, origin), root = folder_of(data, origin).path;
  data.remark(
      labels.column.empty()
          ? fmt::format("each line of {} is the class of one picture, in the order of the pictures' names", table)
          : fmt::format("the classes are in {} of {}", labels.column, table));
  if (labels.spare_lines > 0)
    data.warn(fmt::format("{} lacks the pictures for {} of {}.", root, count_of(labels.spare_lines, "line"), table));
  if (labels.unlisted.empty()) return;
  const std::string gap = fmt::format("{} has no line for {} of the pictures, such as {}", table,
                                      labels.unlisted.size(), labels.unlisted[0]);
  // Two tables may share a folder. Otherwise a gap would change the set on which accuracy is measured.
  if (data.layout.is_bare() && !data.request.validation_labels.empty()) return data.remark(gap);
  if (origin == Split::kValidation) throw UserError("{}.", gap);
  data.warn(gap + ". They are not used.");
}

void warn_of_shared_pictures(const DataSet& data, std::span<const LabelledPicture> validation) {
  const SplitWord* word = word_for(*data.training_table, Split::kTraining);
  std::set<std::string_view> trained;
  for (const LabelledPicture& picture : data.training_table->pictures) {
    if (word == nullptr || picture.split == word) trained.insert(picture.path);
  }
  const auto is_trained = [&](const LabelledPicture& picture) { return trained.contains(picture.path); };
  if (const int64_t shared = std::ranges::count_if(validation, is_trained); shared > 0)
    data.warn(fmt::format("{} of the pictures for evaluation are also used for training.", shared));
}

void add_by_table(const DataSet& data, Split split, PictureFiles& source) {
  const Split origin = origin_of(data, split);
  MatchedLabels labels = origin == Split::kTraining ? *data.training_table : read_table(data, origin);
  report_on_table(data, origin, labels);
  if (const SplitWord* word = word_for(labels, data.validation_split > 0 ? origin : split)) {
    const size_t others = std::erase_if(labels.pictures, [&](const auto& picture) { return picture.split != word; });
    data.remark(fmt::format("{} rows of {} say {:?}, and {} do not", labels.pictures.size(),
                            table_of(data, origin).string(), word->word, others));
  }
  if (data.validation_split > 0) {
    std::map<std::string, std::vector<LabelledPicture>> by_class;
    for (LabelledPicture& picture : std::exchange(labels.pictures, {})) by_class[picture.class_name].push_back(picture);
    for (auto& [name, pictures] : by_class) {
      keep_split(pictures, &LabelledPicture::path, folder_of(data, origin).path, data, split);
      std::ranges::move(pictures, std::back_inserter(labels.pictures));
    }
    if (labels.pictures.empty())
      throw UserError("--validation_split leaves one of the two splits empty. Choose a value nearer to 0.5.");
  }
  if (origin == Split::kValidation && data.training_table) warn_of_shared_pictures(data, labels.pictures);

  const ClassLookup classes(data);
  for (LabelledPicture& picture : labels.pictures) {
    try {
      const int32_t label = classes.label_of(picture.class_name);
      source.add(std::move(picture.path), label);
    } catch (const UserError& error) {
      data.refuse(fmt::format("{}, line {}: {:?} {}.", table_of(data, origin).string(), picture.line,
                              picture.class_name, error.what()));
    }
  }
}

void warn_of_unread_files(const DataSet& data, const fs::path& root, std::span<const Listing> listings) {
  std::vector<std::string> loose, others;
  for (const fs::directory_entry& entry : fs::directory_iterator(root)) {
    if (is_picture(entry)) loose.push_back(entry.path());
  }
  for (const Listing& listing : listings) others.insert(others.end(), listing.others.begin(), listing.others.end());
  if (!loose.empty()) {
    data.warn(fmt::format("{} outside the class folders {} not used, such as {}.", count_of(loose.size(), "picture"),
                          loose.size() == 1 ? "is" : "are", std::ranges::min(loose)));
  }
  if (!others.empty()) {
    data.warn(fmt::format("{} of the files in the class folders are not in a supported picture format, such as {}.",
                          others.size(), std::ranges::min(others)));
  }
}

void add_by_folder(const DataSet& data, Split split, PictureFiles& source) {
  const Split origin = origin_of(data, split);
  const fs::path& root = folder_of(data, origin).path;
  require_class_folders(data.layout, origin, data.request);
  check_archives(root, data);
  const std::vector<std::string> names = folders_in(root);
  const std::string& inner = folder_of(data, origin).within_class;
  const auto folders =
      vector_of(names, [&](const auto& name) { return inner.empty() ? root / name : root / name / inner; });

  std::vector<Listing> listings(names.size());
  std::vector<std::vector<std::string>> by_class(names.size());
  parallel_for_each(names.size(), [&](int64_t i, int) {
    if (fs::is_directory(folders[i]))
      listings[i] = list_files(folders[i], {fs::canonical(root), fs::canonical(data.folder)});
    by_class[i] = std::move(listings[i].pictures);
    if (data.validation_split > 0) keep_split(by_class[i], std::identity(), root, data, split);
    std::ranges::sort(by_class[i]);
  });
  warn_of_unread_files(data, root, listings);
  if (std::ranges::all_of(by_class, [](const auto& pictures) { return pictures.empty(); })) {
    throw UserError("the class folders in {} hold no pictures{}", root.string(),
                    data.validation_split > 0 ? " for one of the two splits that --validation_split makes."
                                              : "." + advice_for_flat_split(data.layout, origin, data.request));
  }
  check_class_content(names, folders, by_class, data);

  const ClassLookup classes(data);
  std::vector<std::string> empty;
  for (size_t i = 0; i < names.size(); ++i) {
    if (by_class[i].empty()) empty.push_back(folders[i]);
    try {
      for (std::string& path : by_class[i]) {
        const int32_t label = classes.label_of(names[i]);
        source.add(std::move(path), label);
      }
    } catch (const UserError& error) {
      data.refuse(fmt::format("{} {}.", folders[i].string(), error.what()));
    }
  }
  if (empty.empty()) return;
  data.warn(fmt::format("{} has no pictures for {}{}.", empty[0], split == Split::kTraining ? "training" : "evaluation",
                        empty.size() > 1 ? fmt::format(", and neither do {} more classes", empty.size() - 1) : ""));
}

// Counts the pictures that lie in neither split.
void remark_on_unused_pictures(const DataSet& data) {
  std::set<fs::path> used;
  for (const Split split : {Split::kTraining, Split::kValidation}) {
    const std::optional<SplitFolder>& folder = data.layout.of(split);
    if (!folder || !has_picture_split(data, split) || origin_of(data, split) != split) continue;
    if (folder->within_class.empty()) used.insert(fs::canonical(folder->path));
    for (const std::string& name : folder->within_class.empty() ? std::vector<std::string>() : folders_in(folder->path))
      used.insert(fs::weakly_canonical(folder->path / name / folder->within_class));
  }
  try {
    const std::vector<std::string> unused = list_files(data.request.folder, used).pictures;
    if (unused.empty()) return;
    data.remark(fmt::format("not used: {} in other folders, such as {}", count_of(unused.size(), "picture"),
                            std::ranges::min(unused)));
  } catch (const std::exception&) {
    data.remark(fmt::format("other folders were not searched for pictures: {}", describe_current_exception()));
  }
}

void remark_on_layout(const DataSet& data) {
  for (const Split split : {Split::kTraining, Split::kValidation}) {
    const std::optional<SplitFolder>& folder = data.layout.of(split);
    if (!folder || data.layout.is_bare() || origin_of(data, split) != split || !has_picture_split(data, split))
      continue;
    const fs::path place = folder->within_class.empty() ? folder->path : folder->path / "CLASS" / folder->within_class;
    data.remark(fmt::format("{} uses {}", split == Split::kTraining ? "training" : "evaluation", place.string()));
  }
  remark_on_unused_pictures(data);
}

}  // namespace

void find_picture_classes(DataSet& data) {
  if (!data.request.has_table()) require_no_unpacked_shards(data.folder);
  const FolderLayout& layout = data.layout = find_layout(data.folder, data.request);
  const auto has_folders = [&](Split split) { return layout.of(split) && !folders_in(layout.of(split)->path).empty(); };
  if (!data.request.train_labels.empty()) {
    data.training_table = std::make_shared<const MatchedLabels>(read_table(data, Split::kTraining));
    data.class_names = classes_of(data.training_table->pictures);
  } else if (!has_folders(Split::kTraining) && !data.request.validation_labels.empty()) {
    data.class_names = classes_of(read_table(data, Split::kValidation).pictures);
  } else {
    const bool by_training = has_folders(Split::kTraining) || (layout.training && !has_folders(Split::kValidation));
    const Split split = by_training ? Split::kTraining : Split::kValidation;
    require_class_folders(layout, split, data.request);
    data.class_names = folders_in(folder_of(data, split).path);
  }
}

bool has_picture_split(const DataSet& data, Split split) {
  const FolderLayout& layout = data.layout;
  if (split == Split::kTraining || data.validation_split > 0) return layout.training.has_value();
  if (!data.request.validation_labels.empty() || training_table_has_both_splits(data)) return true;
  if (!layout.validation || layout.is_bare()) return false;
  return !layout.validation->is_test || !layout.training || !folders_in(layout.validation->path).empty();
}

std::unique_ptr<Source> open_picture_split(const DataSet& data, Split split) {
  if (data.remarks->empty()) {
    remark_on_layout(data);
    check_class_names(data);
  }
  auto source = std::make_unique<PictureFiles>();
  table_of(data, origin_of(data, split)).empty() ? add_by_folder(data, split, *source)
                                                 : add_by_table(data, split, *source);
  return source;
}

}  // namespace cnnbench
