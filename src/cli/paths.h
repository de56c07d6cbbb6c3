#pragma once

// These functions check the flags that name files and folders.

#include "cli/flags.h"

namespace cnnbench {

// Throws a UserError if an output file would replace an input or another output. `other_inputs` lists the inputs that
// are not named by a flag in the flag table. The files in `data_folders` count as inputs too.
void require_inputs_kept(const Flags& flags, std::vector<std::filesystem::path> other_inputs,
                         std::span<const std::string> data_folders = {});

// Prints a notice for each empty path. Such a flag counts as not given, but it may come from an unset shell variable.
void notice_empty_paths(const Flags& flags);

}  // namespace cnnbench
