#pragma once

// This file runs mpirun as a child process, and lets its ranks stop cleanly.

#include <string>
#include <vector>

namespace cnnbench {

// Runs mpirun with this command line, forwards its output, and returns its status from waitpid.
// When mpirun is told to stop, it gives its ranks only a quarter of a second, which is too short to save a checkpoint.
// So a request to stop this process is sent to the ranks instead, and Interrupted is thrown once they have exited.
// A second request terminates them.
int run_mpirun(std::vector<std::string> words);

}  // namespace cnnbench
