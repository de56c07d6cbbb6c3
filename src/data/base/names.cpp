#include "data/base/names.h"

#include <algorithm>

#include <absl/strings/ascii.h>

namespace cnnbench {

std::vector<std::string> words_in(std::string_view name) {
  // A byte outside ASCII is part of a letter in another alphabet.
  const auto is_letter = [](char byte) { return absl::ascii_isalpha(byte) || !absl::ascii_isascii(byte); };
  std::vector<std::string> words;
  for (char before = ' '; const char byte : name) {
    if (is_letter(byte)) {
      if (!is_letter(before) || (absl::ascii_islower(before) && absl::ascii_isupper(byte))) words.emplace_back();
      words.back() += absl::ascii_tolower(byte);
    }
    before = byte;
  }
  return words;
}

bool has_any_word(std::string_view name, std::initializer_list<std::string_view> words) {
  const std::vector<std::string> own = words_in(name);
  return std::ranges::find_first_of(own, words) != own.end();
}

bool is_digits(std::string_view text) { return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit); }

std::span<const SplitWord> split_words() {
  using enum Split;
  static constexpr SplitWord kWords[] = {
      {"train", kTraining},           {"training", kTraining}, {"val", kValidation},
      {"validation", kValidation},    {"valid", kValidation},  {"test", kValidation, true},
      {"testing", kValidation, true}, {"eval", kValidation},   {"evaluation", kValidation},
      {"dev", kValidation},
  };
  return kWords;
}

std::optional<SplitName> split_in(std::string_view name) {
  SplitName found{};
  int count = 0;
  for (const std::string& word : words_in(name)) {
    std::string rest = word;
    for (const SplitWord& known : split_words()) {
      for (const std::string_view tail : {"", "set", "data", "images"}) {  // As in "trainset".
        if (!word.starts_with(known.word) || std::string_view(word).substr(known.word.size()) != tail) continue;
        found.word = &known;
        rest = tail;
        ++count;
      }
    }
    found.rest += rest;
  }
  return count == 1 ? std::optional(found) : std::nullopt;
}

Title meaning_of_title(std::string_view title) {
  const auto has = [&](std::initializer_list<std::string_view> words) { return has_any_word(title, words); };
  if (title.empty() ||
      has({"fold", "kfold", "split", "subset", "set",  "usage", "width",   "height",     "channels", "depth",
           "roi",  "bbox",  "xmin",  "xmax",   "ymin", "ymax",  "unnamed", "confidence", "weight",   "url"}) ||
      split_in(title)) {
    return Title::kOther;
  }
  if (has({"label", "labels", "class", "classes", "classid", "classname", "cls", "category", "target", "synset", "wnid",
           "prediction"})) {
    return Title::kClass;
  }
  if (has({"index", "idx", "row", "partition", "caption", "text", "description", "prompt"})) return Title::kOther;
  const bool is_picture = has({"image", "img", "picture", "photo", "file", "filename", "filepath", "fname", "path"});
  return is_picture || words_in(title) == std::vector<std::string>{"id"} ? Title::kPicture : Title::kUnknown;
}

std::vector<std::string> possible_class_titles(std::span<const std::string> titles) {
  std::vector<std::string> found;
  for (const Title meaning : {Title::kClass, Title::kUnknown}) {
    const auto has_meaning = [&](const std::string& title) { return meaning_of_title(title) == meaning; };
    if (found.empty()) std::ranges::copy_if(titles, std::back_inserter(found), has_meaning);
  }
  return found;
}

}  // namespace cnnbench
