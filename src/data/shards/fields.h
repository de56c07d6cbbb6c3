#pragma once

// Chooses the fields of a container that hold the picture and its class.

#include <span>
#include <string>

#include "data/base/request.h"

namespace cnnbench {

struct FieldChoice {
  std::string_view flag;  // "image_feature" or "label_feature".
  std::string given;      // The value of that flag.
  std::vector<std::string> all;
  std::vector<std::string> likely;
};

// Returns the field that the user named, or else the only likely one. Throws a UserError about `shard` otherwise.
std::string choose_field(const FieldChoice& choice, const std::filesystem::path& shard, const DataRequest& request);

}  // namespace cnnbench
