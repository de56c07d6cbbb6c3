#pragma once

// Tells what people mean by the names that they give to folders, files and columns.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/base/source.h"

namespace cnnbench {

// Returns the runs of letters in lower case. "seg_train2017" and "SegTrain" both give "seg" and "train".
std::vector<std::string> words_in(std::string_view name);
bool has_any_word(std::string_view name, std::initializer_list<std::string_view> words);
bool is_digits(std::string_view text);

struct SplitWord {
  std::string_view word;
  Split split;
  bool is_test = false;  // Such a split is often published without its classes.
};
// Of several splits for evaluation, the first in this list is used.
std::span<const SplitWord> split_words();

struct SplitName {
  const SplitWord* word;
  std::string rest;  // The other words, joined.
};
// Returns nothing unless exactly one word names a split.
std::optional<SplitName> split_in(std::string_view name);

enum class Title {
  kClass,    // Such as "label" or "ClassId".
  kPicture,  // Such as "image_id" or "Filename".
  kOther,    // Known to be neither, such as "fold" or "Width".
  kUnknown,
};
// For the title of a column or the name of a feature.
Title meaning_of_title(std::string_view title);

// Returns the titles that could be that of the class: those that say so, or else those with no known meaning.
std::vector<std::string> possible_class_titles(std::span<const std::string> titles);

}  // namespace cnnbench
