#pragma once

#include <span>
#include <string>
#include <vector>

namespace cnnbench {

// One of our parsers. Whatever the bytes, `parse` must return or throw a UserError; it returns for each of the seeds.
struct Parser {
  std::string_view name;
  void (*parse)(std::string_view bytes);
  std::vector<std::string> seeds;
};

std::span<const Parser> all_parsers();

}  // namespace cnnbench
