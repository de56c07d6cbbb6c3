#pragma once

#include <filesystem>
#include <memory>

#include "data/source.h"

namespace cnnbench {

// Opens one split of the data in `folder`, and reads its first example so that a wrong format shows at once.
// Labels must be below `classes`.
std::unique_ptr<Source> open_source(const std::filesystem::path& folder, Split split, int64_t classes);

}  // namespace cnnbench
