#include "data/base/description.h"

#include <algorithm>
#include <array>

namespace cnnbench {

const std::filesystem::path& FolderLayout::path_of(Split split) const {
  const std::optional<SplitFolder>& folder = of(split);
  if (!folder) throw std::logic_error("the layout lacks this split");
  return folder->path;
}

Labels DataSet::own_labels(std::optional<int64_t> offset) const {
  const int64_t added = offset.value_or(-first_label);
  return {std::max<int64_t>(first_label + std::ssize(class_names) + added, 1), added};
}

void DataSet::remark(std::string text) const {
  if (std::ranges::count(*remarks, text) == 0) remarks->push_back(std::move(text));
}

void DataSet::warn(std::string text) const {
  problems != nullptr ? problems->push_back({false, std::move(text)}) : print_notice(text);
}

void DataSet::refuse(std::string text) const {
  if (problems == nullptr) throw UserError("{}", text);
  problems->push_back({true, std::move(text)});
}

std::string_view name_of(DataFormat format) {
  constexpr std::array kNames{"TFRecords",      "WebDataset",      "Parquet",    "class folders",
                              "CIFAR-10 files", "CIFAR-100 files", "Flowers-102"};
  return kNames[static_cast<size_t>(format)];
}

}  // namespace cnnbench
