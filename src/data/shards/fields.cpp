#include "data/shards/fields.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "base/error.h"

namespace cnnbench {

std::string choose_field(const FieldChoice& choice, const std::filesystem::path& shard, const DataRequest& request) {
  const auto& [flag, given, all, likely] = choice;
  const std::string_view role = flag == "image_feature" ? "picture" : "class";
  if (std::ranges::count(all, given) > 0) return given;
  if (!given.empty())
    throw UserError("--{}={}: in {}, the {} can only be one of {}.", flag, given, shard.string(), role, all);
  if (likely.size() == 1) return likely[0];
  if (all.empty()) throw UserError("{} has no field that can hold a {}.", shard.string(), role);
  if (likely.empty())
    throw UserError("in {}, none of {} looks like the {} (see --{}).", shard.string(), all, role, flag);
  throw UserError("in {}, each of {} could be the {}. Put one of them in place of NAME, and run:{}", shard.string(),
                  likely, role, request.command_line({.flags = {fmt::format("--{}=NAME", flag)}}));
}

}  // namespace cnnbench
