#pragma once

#include "cli/flags.h"

// Checks of the flags that name files and folders.
namespace cnnbench {

// Throws a UserError if an output file would replace an input or another output. `other_inputs` are those that no flag
// of the table names.
void require_inputs_kept(const Flags& flags, std::vector<std::filesystem::path> other_inputs);

// An empty path counts as not given, and may be a shell variable that was never set. This gives a notice for each.
void notice_empty_paths(const Flags& flags);

}  // namespace cnnbench
