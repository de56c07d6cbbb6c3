#include "comm/shared_settings.h"

#include <absl/strings/str_join.h>

#include "base/error.h"

namespace cnnbench {

std::optional<std::string> difference(const SharedSettings& expected, std::string_view expected_by,
                                      const SharedSettings& actual, std::string_view actual_in) {
  std::vector<std::string> clauses;
  for (const auto& [name, value] : expected) {
    const std::string found = actual.contains(name) ? actual.at(name) : "unset";
    if (found != value)
      clauses.push_back(fmt::format("{} is {} in {}, but {} in {}", name, found, actual_in, value, expected_by));
  }
  return clauses.empty() ? std::nullopt : std::optional(absl::StrJoin(clauses, "; "));
}

void require_same_settings(Team& team, const SharedSettings& mine) {
  const SharedSettings first = team.gather_values(team.is_first() ? mine : SharedSettings())[0];
  if (const auto differs = difference(first, "rank 0", mine, fmt::format("rank {}", team.rank())))
    throw UserError("the ranks do not belong to one job: {}.", *differs);
}

}  // namespace cnnbench
