#include "data/folders/picture_index.h"

#include <algorithm>

#include <absl/strings/strip.h>

#include "data/base/names.h"
#include "data/folders/picture_files.h"

namespace cnnbench {
namespace {

// Removes the last part from a path of Linux or Windows, and returns it.
std::string_view pop_part(std::string_view& path) {
  const size_t slash = path.find_last_of("/\\");
  const std::string_view part = path.substr(slash + 1);
  path = path.substr(0, slash == std::string_view::npos ? 0 : slash);
  return part;
}

std::string_view bare_name(std::string_view name) {
  return has_picture_extension(name) ? name.substr(0, name.rfind('.')) : name;
}

std::pair<std::string_view, std::string_view> folder_and_name(std::string_view path) {
  const std::string_view name = plain_number(bare_name(pop_part(path)));
  return {pop_part(path), name};
}

// Each shared folder counts more than the spelling of the name.
int agreement_of(std::string_view path, std::string_view cell) {
  const std::string_view file = pop_part(path), name = pop_part(cell);
  int agreement = file == name ? 2 : bare_name(file) == bare_name(name) ? 1 : 0;
  while (!path.empty() && !cell.empty() && pop_part(path) == pop_part(cell)) agreement += 3;
  return agreement;
}

}  // namespace

std::string_view plain_number(std::string_view text) {
  const std::string_view digits = absl::StripSuffix(text, ".0");
  return is_digits(digits) ? digits.substr(std::min(digits.find_first_not_of('0'), digits.size() - 1)) : text;
}

PictureIndex::PictureIndex(std::span<const std::string> paths) : paths_(paths) {
  for (size_t i = 0; i < paths.size(); ++i) by_name_[folder_and_name(paths[i]).second].push_back(i);
  for (size_t i = 0; i < paths.size(); ++i) {
    const auto key = folder_and_name(paths[i]);
    if (by_name_[key.second].size() > 1) by_folder_and_name_[key].push_back(i);
  }
}

std::optional<PictureIndex::Match> PictureIndex::find(std::string_view cell) const {
  const auto key = folder_and_name(cell);
  const auto named = by_name_.find(key.second);
  if (named == by_name_.end()) return std::nullopt;
  const auto placed = by_folder_and_name_.find(key);
  const std::vector<size_t>& candidates = placed != by_folder_and_name_.end() ? placed->second : named->second;

  constexpr size_t kMostCandidates = 64;  // Keeps the time for a table in proportion to its length.
  if (candidates.size() > kMostCandidates) return Match{candidates[0], 0, candidates[1]};
  Match best{.agreement = -1};
  for (const size_t picture : candidates) {
    const int agreement = agreement_of(paths_[picture], cell);
    if (agreement == best.agreement) best.rival = picture;
    if (agreement > best.agreement) best = {picture, agreement};
  }
  return best;
}

}  // namespace cnnbench
