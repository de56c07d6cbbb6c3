#include "comm/terms.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "base/error.h"

namespace cnnbench {

std::optional<std::string> difference(const Terms& expected, std::string_view expected_by, const Terms& actual,
                                      std::string_view actual_in) {
  std::vector<std::string> clauses;
  for (const auto& [name, value] : expected) {
    const std::string found = actual.contains(name) ? actual.at(name) : "unset";
    if (found != value)
      clauses.push_back(fmt::format("{} is {} in {}, but {} in {}", name, found, actual_in, value, expected_by));
  }
  return clauses.empty() ? std::nullopt : std::optional(absl::StrJoin(clauses, "; "));
}

void require_same_terms(Team& team, const Terms& mine) {
  const std::string_view separator("\0", 1);  // Which no command line can hold.
  const std::string text = team.is_first() ? absl::StrJoin(mine, separator, absl::PairFormatter(separator)) : "";
  const Terms first = absl::StrSplit(team.gather(text)[0], separator);
  if (const auto differs = difference(first, "rank 0", mine, fmt::format("rank {}", team.rank())))
    throw UserError("the ranks do not belong to one job: {}.", *differs);
}

}  // namespace cnnbench
