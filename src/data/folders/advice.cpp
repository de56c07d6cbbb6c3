#include "data/folders/advice.h"

#include <algorithm>

#include <absl/strings/ascii.h>

#include "data/base/archives.h"
#include "data/folders/label_table.h"
#include "data/folders/picture_files.h"
#include "data/folders/table_columns.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

std::string flag_for(Split split) { return split == Split::kTraining ? "--train_labels" : "--validation_labels"; }

// A contest's sample submission names the pictures, but its classes are made up.
bool may_be_table(const fs::directory_entry& entry) {
  const std::string extension = absl::AsciiStrToLower(entry.path().extension().native());
  return (extension == ".csv" || extension == ".tsv" || extension == ".txt") && entry.is_regular_file() &&
         !is_hidden(entry.path()) &&
         !has_any_word(entry.path().stem().native(), {"submission", "submit", "predictions", "preds"});
}

// Looks in `pictures` and in each folder above it, up to the one that holds the user's folder.
std::vector<fs::path> tables_near(const fs::path& pictures, const fs::path& given) {
  std::vector<fs::path> folders{pictures};
  while (!fs::equivalent(folders.back(), given) && folders.back().has_relative_path())
    folders.push_back((folders.back() / "").parent_path().parent_path());
  for (const std::string& name : folders_in(given)) {
    if (has_any_word(name, {"annotations", "labels", "meta", "metadata"})) folders.push_back(given / name);
  }
  folders.push_back((given / "..").lexically_normal());

  constexpr size_t kMostInAFolder = 20;  // More are notes on single pictures.
  std::vector<fs::path> tables;
  for (const fs::path& folder : folders) {
    std::set<fs::path> own;
    std::error_code unreadable;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
      if (may_be_table(entry)) own.insert(entry.path().lexically_normal());
    }
    if (own.size() <= kMostInAFolder) tables.insert(tables.end(), own.begin(), own.end());
  }
  return tables;
}

struct FittingTable {
  fs::path path;
  std::string column;  // Empty if the user must choose one.
};

std::vector<FittingTable> fitting_tables(const FolderLayout& layout, Split split, const DataRequest& request) {
  const std::vector<std::string> pictures = pictures_for_table(layout, split);
  std::vector<std::string> classes;
  if (split == Split::kValidation && layout.training && request.train_labels.empty())
    classes = folders_in(layout.training->path);

  std::vector<FittingTable> fitting;
  for (const fs::path& table : tables_near(layout.path_of(split), request.folder)) {
    const std::optional<SplitName> meant_for = split_in(table.stem().native());
    if (meant_for && meant_for->word->split != split) continue;
    try {
      const MatchedLabels labels = match_labels(read_table_text(table), pictures, classes);
      const std::vector<std::string> named = classes_of(labels.pictures);
      const auto is_class = [&](const std::string& name) { return std::ranges::count(classes, name) > 0; };
      const bool has_classes = classes.empty() ? named.size() > 1 && named.size() < labels.pictures.size()
                                               : std::ranges::all_of(named, is_class);
      const size_t most_unlisted = split == Split::kTraining ? 2 * labels.pictures.size() : 0;
      if (!labels.column.empty() && has_classes && labels.unlisted.size() <= most_unlisted)
        fitting.push_back({table, labels.column});
    } catch (const AmbiguousColumns&) {
      fitting.push_back({table});
    } catch (const UserError&) {
      continue;
    }
  }
  return fitting;
}

std::optional<fs::path> find_archive(const fs::path& folder) {
  for (fs::recursive_directory_iterator it(folder, fs::directory_options::skip_permission_denied); it != end(it);
       ++it) {
    if (it.depth() > 0 || is_hidden(it->path())) it.disable_recursion_pending();
    if (!is_hidden(it->path()) && has_archive_extension(it->path())) return it->path();
  }
  return std::nullopt;
}

}  // namespace

std::string advice_on_tables(const FolderLayout& layout, Split split, const DataRequest& request) {
  std::string advice;
  for (const auto& [table, column] : fitting_tables(layout, split, request)) {
    const std::string command = request.command_line({.flags = {flag_for(split) + "=" + table.string()}});
    advice += column.empty() ? fmt::format("\n{} lists these pictures. To use it and choose the class column, run:{}",
                                           table.string(), command)
                             : fmt::format("\nIf the classes are in {} of {}, run:{}", column, table.string(), command);
  }
  return advice;
}

std::string advice_for_flat_split(const FolderLayout& layout, Split split, const DataRequest& request) {
  const fs::path& folder = layout.path_of(split);
  if (!find_a_picture(folder)) {
    if (const std::optional<fs::path> archive = find_archive(folder))
      return fmt::format(" Unpack {} and any similar archives, each into a folder.", archive->string());
    return folder != request.folder ? ""
                                    : " It also holds no TFRecord shards, such as train-00000-of-01024, and no other "
                                      "shards. For synthetic data, leave --data_dir out.";
  }
  if (std::string advice = advice_on_tables(layout, split, request); !advice.empty()) return advice;
  return fmt::format(" Move each picture into a folder named for its class, or list their classes in {}=FILE.",
                     flag_for(split));
}

std::string advice_to_use(const fs::path& inner, const DataRequest& request) {
  const FolderLayout layout = find_layout(inner, request);
  Remedy remedy{inner};
  for (const Split split : {Split::kTraining, Split::kValidation}) {
    const std::optional<SplitFolder>& folder = layout.of(split);
    if (!folder || !folders_in(folder->path).empty() || (split == Split::kValidation && layout.is_bare())) continue;
    const std::vector<FittingTable> tables = fitting_tables(layout, split, request);
    if (tables.size() == 1) {
      remedy.flags.push_back(flag_for(split) + "=" + tables[0].path.string());
    } else if (split == Split::kTraining) {
      return advice_for_flat_split(layout, split, request);
    }
  }
  return fmt::format(" The pictures are in {}. Run:{}", inner.string(), request.command_line(remedy));
}

}  // namespace cnnbench
