#pragma once

// Makes a vector from a range.

#include <functional>
#include <ranges>
#include <vector>

namespace cnnbench {

// Returns the result of `function` for each item, in order. `function` may be a pointer to a member.
template <class Function = std::identity>
auto vector_of(std::ranges::sized_range auto&& items, Function function = {}) {
  std::vector<std::remove_cvref_t<decltype(std::invoke(function, *std::ranges::begin(items)))>> results;
  results.reserve(std::ranges::size(items));
  for (auto&& item : items) results.push_back(std::invoke(function, item));
  return results;
}

}  // namespace cnnbench
