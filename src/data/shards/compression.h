#pragma once

// Inflates shards that were compressed as a whole.

#include <string_view>

#include <absl/functional/function_ref.h>

#include "base/file.h"

namespace cnnbench {

// Detects gzip and zlib by the first bytes of a file.
bool is_deflated(std::string_view start);

void refuse_git_lfs_pointer(const std::filesystem::path& path, std::string_view start);
// Throws a UserError if the first bytes show another compression, or a Git LFS pointer.
void refuse_other_packing(const std::filesystem::path& path, std::string_view start);

// Passes the decompressed pieces to `take`, until it returns false.
void inflate_file(const InputFile& input, absl::FunctionRef<bool(std::string_view)> take);

}  // namespace cnnbench
