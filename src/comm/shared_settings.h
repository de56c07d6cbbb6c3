#pragma once

// Checks that the processes of a job have the same settings.

#include <map>
#include <optional>
#include <string>

#include "comm/team.h"

namespace cnnbench {

// Maps a name to its value, such as "--model" to "resnet50".
using SharedSettings = std::map<std::string, std::string>;
inline constexpr const char* kDefaultSetting = "left at its default";

// Describes each setting of `expected` that differs, as in "--model is vgg16 in worker 1, but resnet50 in worker 0".
std::optional<std::string> difference(const SharedSettings& expected, std::string_view expected_by,
                                      const SharedSettings& actual, std::string_view actual_in);

// All members must call this. It throws a UserError in each member whose settings differ from the first member's.
void require_same_settings(Team& team, const SharedSettings& mine);

}  // namespace cnnbench
