#pragma once

#include <map>
#include <optional>
#include <string>

#include "comm/team.h"

namespace cnnbench {

// What the processes of a job must agree on, as "--model" and "resnet50".
using Terms = std::map<std::string, std::string>;
inline constexpr const char* kDefaultTerm = "left at its default";

// As "--model is vgg16 in worker 1, but resnet50 in worker 0", for each of `expected` that differs.
std::optional<std::string> difference(const Terms& expected, std::string_view expected_by, const Terms& actual,
                                      std::string_view actual_in);

// A call of the team. Throws a UserError in a member whose terms are not the first member's.
void require_same_terms(Team& team, const Terms& mine);

}  // namespace cnnbench
